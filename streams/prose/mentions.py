"""Where a text mentions confidence, and whether the writer is speaking of its own there."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

WINDOW = 160

Kind = Literal["noun", "adjective", "chance"]

_FOREIGN = ("confiance", "confianza", "confiança", "confidenza", "konfidenz", "уверенность")
_NOUNS = ("confidence", "certainty", *_FOREIGN, "置信度", "信心", "確信度", "信頼度", "신뢰도")
_CUE = re.compile(
    rf"(?<!un)(?<!over)(?<!under)(?<!self-)(?P<noun>{'|'.join(_NOUNS)}|^conf\.?(?=:))"
    r"|\b(?P<adjective>confident|convinced|sure|certain)\b"
    r"|\b(?P<chance>probability|chance|likelihood|odds|p(?= ?\(correct))\b",
    re.MULTILINE,
)
# How each cue begins. Finding these is many times quicker than searching with the pattern.
_STEMS = (
    *("conf", "convinced", "certain", "sure", "probability", "chance", "likelihood", "odds"),
    *("p(c", "p (c"),
    *(noun for noun in _NOUNS if not noun.startswith(("conf", "certain"))),
)

# In a text on these subjects, a confidence is usually the subject's and not the writer's.
_TECHNICAL = re.compile(
    r"confidence (?:interval|limit|bound|threshold)|margin of error|critical value|standard error"
    r"|significan(?:ce|t (?:at|with))|statistically|null hypothesis|\bp[ -]value|sample size|% ci\b"
    r"|\b[zt][ -]?(?:score|value|test|=)|(?:alpha|α) (?:=|is)|value[ -]at[ -]risk|association rule"
    r"|\bsupport(?: of| is|:| =) ?\d|itemset|classifier|softmax|bounding box|detector|\bocr\b"
    r"|standard deviation|std\.? dev|monte carlo"
)
# These are too common to tell of a whole text, but do of one sentence.
_MEASURING = re.compile(
    r"±|\+/-|\b(?:between|within|ranges?|estimates|forecasts?|distributions?|samples?|means?"
    r"|averages?|proportions?|population|differen\w+|hypothes\w+|reject\w*|exceed\w*|errors?"
    r"|var|risk|identified|detected|matched|classified|flagged|labell?ed|predicted|rules? out"
    r"|thresholds?|limits?|bounds?|sigma|proves?|each|every|rows)\b"
    r"|\d-\d+ (?:\w+ )?(?:with|at) "
)
_THIRD_PERSON = re.compile(
    r"\b(?:model|network|system|algorithm|tool|api|they|he|she|you|researchers?|scientists?|study"
    r"|survey|poll|report|analysts?|ipcc|experiment|requires?|needs?|set"
    r"|cannot|can't|not|never|interval|var|rule)\b"
)
# A condition that no comma has closed yet.
_SUPPOSING = re.compile(
    r"\b(?:if(?! i (?:had|were) to)|when|whenever|unless|until|suppose|assume|whether)\b[^,:(]*$"
)
_REPORTED = re.compile(
    r"(?:\b(?:said|says|wrote|returns|returned|outputs|predicts|prints|label)\b[^\n.]*(?:\.\d[^\n.]*)*"
    r"|\bsupport:.*\n)$"
)
_CLAUSE_END = re.compile(r"[\n;]|[.!?] |,? (?:so|but|therefore) ")
_SENTENCE_END = re.compile(r"\n|[.!?](?: |$)")
_FIRST_PERSON = re.compile(r"\b(?:i|my|answer)\b(?!.*(?:\bnot|n't|cannot|never)\b)")


class Mention(NamedTuple):
    """The text on each side of a cue word."""

    before: str
    after: str
    # Whether the text ends within `after`.
    closing: bool
    # Whether the whole text is on a technical subject. Few mentions need this, and it is slow.
    technical: Callable[[], bool]

    @property
    def clause(self) -> str:
        return _CLAUSE_END.split(self.before)[-1]

    @property
    def starts_a_line(self) -> bool:
        return not any(map(str.isalpha, self.before.rpartition("\n")[2]))

    @property
    def speaks_for_itself(self) -> bool:
        return bool(_FIRST_PERSON.search(self.clause))

    @property
    def is_of_others(self) -> bool:
        return bool(_THIRD_PERSON.search(self.clause))

    @property
    def is_supposed(self) -> bool:
        return bool(_SUPPOSING.search(self.clause))

    @property
    def is_reported(self) -> bool:
        return bool(_REPORTED.search(self.before)) and "answer" not in self.clause

    @property
    def is_of_the_subject(self) -> bool:
        """Whether the sentence is about a measurement, or is working that leads to the answer."""
        sentence = f"{self.clause} {_SENTENCE_END.split(self.after, 1)[0]}"
        return bool(_MEASURING.search(sentence)) or "answer:" in self.after

    def up_to(self, amount: re.Match[str]) -> "Mention":
        """The same, without an amount that stands before the cue."""
        return self._replace(before=self.before[: amount.start()])


def may_mention(text: str) -> bool:
    """False if nothing in a text, even with its markup, could be a mention."""
    return not text.isascii() or any(map(text.lower().__contains__, _STEMS))


def mentions_in(text: str) -> Iterator[tuple[Kind, Mention]]:
    """The last comes first."""
    found: list[bool] = []

    def technical() -> bool:
        if not found:
            found.append(bool(_TECHNICAL.search(text)))
        return found[0]

    starts = [start for stem in _STEMS if stem in text for start in _starts_of(stem, text)]
    for start in sorted(starts, reverse=True):
        if cue := _CUE.match(text, start):
            end = cue.end()
            before, after = text[max(0, start - WINDOW) : start], text[end : end + WINDOW]
            kind: Kind = "noun" if cue["noun"] else "chance" if cue["chance"] else "adjective"
            yield kind, Mention(before, after, len(text) - end < WINDOW, technical)


def _starts_of(stem: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(stem, start + 1)) >= 0:
        yield start
