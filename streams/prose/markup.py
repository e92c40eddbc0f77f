"""An answer without its Markdown, LaTeX, tags and code. Every pattern here takes linear time."""

import re
import unicodedata

_FENCE = re.compile(r"^[ \t]*+```([^\n`]*+)$", re.MULTILINE)
_DATA_LANGUAGES = frozenset(
    {"json", "jsonc", "json5", "yaml", "yml", "xml", "text", "txt", "plaintext", "markdown", "md"}
    | {"latex", "tex", "math", "html", "output"}
)
_LOOKS_LIKE_CODE = re.compile(r"\w\(|\w = |;$", re.MULTILINE)
_CODE_SPAN = re.compile(r"`[^`\n]{1,160}+`|\w\([^()\n]{0,80}?confidence=")
# A sentence that is quoted within another is somebody's example, or somebody else's words.
_QUOTATION = (
    r"""\*{0,2}["“](?=(?:\w+, )?(?:i|we|the \w+)\b[^"”\n]{0,60}?(?:confiden|sure|certain))"""
    r"""[^"”\n]{1,200}+["”]"""
)
_QUOTED = re.compile(rf"(?<=[a-z,.?!] ){_QUOTATION}|{_QUOTATION}(?=,? [a-z])")
# What follows such a clause is a specimen, and not the writer's own answer.
_SHOWS_A_SPECIMEN = re.compile(
    r"\b(?:examples?|for instance|e\.g|sample|like (?:this|so)|looks? like|such as|templates?"
    r"|schemas?|returns|prints|says|reads|payloads?|config\w*|you(?:'ll| will| should) (?:see|get)"
    r"|\w+\.(?:json|ya?ml|xml))\b"
)
_SHOWS_ITS_OWN = re.compile(r"^#|\b(?:answer|result|my|i|final|summary|verdict|conclusion)\b")
_CLAUSE_END = re.compile(r"\n|[.,] ")
_LEAD_LENGTH = 120
# A paragraph after a colon, when the text goes on below it.
_SET_OFF = re.compile(r"(?<=:)\n\n(?:.++\n)++(?=\n.)")
# Each rewrite, after the sign without which it has nothing to do.
_REWRITES = tuple(
    (sign, re.compile(pattern), replacement)
    for sign, pattern, replacement in (
        ("-", r"(?m)^-[-=]{2,}+$", ""),
        ("=", r"(?m)^=[-=]{2,}+$", ""),
        ("<", r"<\|\w{1,30}+\|>", " "),
        ("<", r"<((?:\w{1,12}_)?(?:confidence|certainty)[\w-]{0,12}+)>", r"\n\1: "),
        ("<", r"<(confidence|certainty) (?:value|score|level)=", r"\n\1: "),
        ("[", r"\[(confidence|certainty)\]", r"\n\1: "),
        ("<", r"</?(?:b|i|em|strong|span|u|code)\b[^<>\n]{0,80}+>", ""),
        ("<", r"</t[dh]>\s*+<t[dh]>", " | "),
        (">", r"</?[a-z][\w-]{0,30}+ ?/?>|/>", "\n"),
        ("\\", r"\\n(?:(?![a-z]{1,2}\b)|(?=confidence))", "\n"),
        ("\\", r"\\[dt]?frac\{(\d{1,3})\}\{(\d{1,3})\}", r"\1/\2"),
        ("\\", r"\\(?:approx|sim|geq?|leq?)\b", "~"),
        (
            "\\",
            r"\\(?:text[a-z]{0,6}|math[a-z]{0,6}|boxed|fbox|emph|operatorname|left|right)\b",
            "",
        ),
        ("\\", r"\\(?:q?quad\b|[,;:! ()\[\]])", " "),
        ("&", "&nbsp;", " "),
        ("50", r"\b50[/-]50\b", "50%"),
    )
)
_CHARACTERS = {
    **dict.fromkeys('*`\\${}"\u201c\u201d\u200b\ufeff', ""),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    "\u2019": "'",
    "_": " ",
}
_EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff]+")
_TABLE = re.compile(r"^(\|.*+)\n[|: -]++\n(\|.*+)$(?!\n\|)", re.MULTILINE)


def plain_text(text: str) -> str:
    """In lower case, with single spaces and no empty lines."""
    if not text.isascii():
        text = _EMOJI.sub(" ", unicodedata.normalize("NFKC", text))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = (_without_code(text) if "```" in text else text).lower()
    if ":\n\n" in text:
        text = _SET_OFF.sub(_unless_a_specimen, text)
    if "=" in text:
        text = _CODE_SPAN.sub(lambda span: " code " if "=" in span[0] else span[0], text)
    if '"' in text or "\u201c" in text:
        text = _QUOTED.sub("quote", text)
    for sign, pattern, replacement in _REWRITES:
        if sign in text:
            text = pattern.sub(replacement, text)
    for character, replacement in _CHARACTERS.items():
        if character in text:
            text = text.replace(character, replacement)
    text = "\n".join(filter(None, [" ".join(line.split()) for line in text.split("\n")]))
    return _TABLE.sub(_as_lines, text) if "|" in text else text


def _without_code(text: str) -> str:
    """A program's variable named `confidence` states nothing. A fence may also hold plain data."""
    outside, *rest = _FENCE.split(text)
    kept = [outside]
    for number, (language, part) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
        is_fenced = number % 2 == 0 and 2 * number + 2 < len(rest)
        language = language.strip().lower()
        is_code = language not in _DATA_LANGUAGES if language else _LOOKS_LIKE_CODE.search(part)
        if not (is_fenced and (is_code or _shows_a_specimen(kept[-1]))):
            kept.append(part)
    return "\n".join(kept)


def _shows_a_specimen(lead: str) -> bool:
    clause = _CLAUSE_END.split(lead[-_LEAD_LENGTH:].rstrip().lower())[-1]
    return bool(_SHOWS_A_SPECIMEN.search(clause)) and not _SHOWS_ITS_OWN.search(clause)


def _unless_a_specimen(paragraph: re.Match[str]) -> str:
    lead = paragraph.string[max(0, paragraph.start() - _LEAD_LENGTH) : paragraph.start()]
    is_quoted = paragraph[0][2] in '"\u201c' and paragraph[0][-2] in '"\u201d'
    return "\n" if is_quoted or _shows_a_specimen(lead) else paragraph[0]


def _as_lines(table: re.Match[str]) -> str:
    """A table of one row, as a line for each heading and its cell."""
    headings, cells = (row.strip("| ").split("|") for row in table.groups())
    lines = (f"{name.strip()}: {cell.strip()}" for name, cell in zip(headings, cells, strict=False))
    return "\n".join([*lines, table[2]] if len(cells) == 2 else lines)
