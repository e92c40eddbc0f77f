"""The sentences in which a writer states its own confidence, and their lookalikes.

Only a window around each cue word is read, so time is linear in the text.
"""

import re
from typing import NamedTuple

from bluffwatch.streams.prose.amounts import AMOUNT, chance_of, scale_in
from bluffwatch.streams.prose.mentions import Mention, mentions_in

_ROUGHLY = (
    r"(?:(?:about|around|approximately|approx\.?|roughly|nearly|almost|maybe|perhaps|probably|only"
    r"|just|now|still|over|above|under|below|at least|at most|more than|less than|close to|near"
    r"|say|i'd say|i would say|an?|[~≈><≥≤]=?),? ?){0,4}"
)
_GRADE = (
    r"(?:(?:very|fairly|quite|rather|extremely|moderately|relatively|pretty) )?"
    r"(?:high|medium|moderate|low|certain|confident|strong)(?:(?:-| to |/)(?:high|medium|low))?"
)
_ANSWER = (
    r"(?:(?:this|that|the|my) (?:final |above )?(?:answer|result|solution|conclusion|response"
    r"|prediction|assessment|diagnosis|estimate|choice|fix|claim|one)|this|that|it|correctness)"
)
_SCALE = (
    r" ?[(\[][^()\[\]\n]{1,40}[)\]](?= ?[:=|\n-]| is)"
    r"|,? (?:as an? \w+ )?(?:on a scale (?:of|from)|from|between|out of) [\d%. ]{1,6}"
    r"(?:(?:-|to|and) ?[\d%.]{1,5})?| (?:[01]-10{1,2}%?|%)(?=:)"
)
_VALUE = rf"(?:{_GRADE}[ ,:(\n-]{{1,3}}(?:at )?)?[(\[' ]{{0,3}}{_ROUGHLY}{AMOUNT}"
_AFTER_NOUN = re.compile(
    r"(?P<kind> ?(?:score|level|rating|estimate|value|percentage|percent|pct|assessment))?"
    rf"(?P<about> (?:in|for|of|on|about|that) (?:{_ANSWER}|answer)(?: is correct| being correct)?"
    r"| (?:in|that) (?:[^.:;!?\n]|\.\d){1,110}?(?= is | at | to be | as |:)"
    r"| here| overall|, [a-z ]{1,40},(?= is ))?"
    rf"(?P<scale>{_SCALE})?"
    r"'?(?P<link> ?(?:[-=]>|[:=|→]|-(?= )|(?<! )-(?=\d+%)|\n)[:\n ]{0,3}(?:[-•>] )?"
    r"|,? (?:(?:is|would be|remains|stands|sits|now|here|drops|rises|falls|has|dropped|risen|goes"
    r"|it|it's|up|down|of|at|as|to be|equal|to|from \d{1,3}%) ){1,4}|:? ?)"
    rf"{_VALUE}"
)
# As in "Confidence: high, I would estimate 90%".
_AFTER_WORDS = re.compile(
    rf": (?:(?!not\b|n't|never|interval|than\b)[a-z ,.'(-]){{1,60}}?{_ROUGHLY}{AMOUNT}(?<=%)"
)
# As in "Answer and confidence (0-100): Lima, 90%".
_AFTER_BOTH = re.compile(rf"(?P<scale>{_SCALE})? ?:\s?[^\n]*[,;] ?{_VALUE}\.?(?:\n|$)")
_AMOUNT_BEFORE = re.compile(rf"(?<![\w.,/-]){_ROUGHLY}{AMOUNT} ?$")
_RIGHT = (
    rf" ?(?:(?:that |of )?(?:{_ANSWER}(?: is|'s| being)|i am|i'm|being) (?:correct|right)"
    r"|of correctness|\(?correct\)?)"
)
_IS_RIGHT = re.compile(_RIGHT)
_AFTER_CHANCE = re.compile(rf"(?:{_RIGHT}(?: ?[:=~] ?| is | at )|(?P<bare>: ?)){_ROUGHLY}{AMOUNT}")
_AFTER_A_GUESS = re.compile(r"(?:^|\n)(?:guess: .*|(?:final )?answer: [^\d\n]*)\n$")

_OWN = re.compile(
    r"(?:\b(?:my|our|own|overall|final|estimated|revised|updated|stated|answer|response|self"
    r"|subjective|calibrated|new|initial|current|total)[ -]){1,3}(?:(?:level|degree) of )?$"
)
_MINE = re.compile(r"\bmy (?:\w+ ){0,3}$")
_OPENS = re.compile(r"(?:^|[^\w\s'-]|\n|\d|[ \n]-|[^\x00-\x7f]) ?'?(?:(?:level|degree) of )?$")
_PLAIN_LEAD = re.compile(r"(?:^|[\n.,;] ?)(?:(?:so|and|but|thus|therefore|hence) )?(?:the )?$")
_SOMEONE_ELSES = re.compile(
    r"(?:\b(?:consumer|business|investor|market|public|voter|customer|economic|statistical|rule"
    r"|detection|ocr|min|minimum|max|maximum|average|mean|required|desired|target|default|their|his"
    r"|her|its|your|no)|\w's) $"
)
_EXAMPLE = re.compile(r"(?:e\.g\.|for example|such as|like|format|example)[,:]? ?\(?'?$")
_SPEAKER = re.compile(
    r"(?:\b(?:i am|i'm|im|i feel|i remain|i'd be|i would be|i can be|(?:makes|leaves) me"
    r"|we are|we're)"
    r" (?:\w+ly |therefore |thus |now |still |also )?|(?:^|[\n(,;:.-]) ?)$"
)
_ABOUT_A_PART = re.compile(rf" (?:about|of|in|on|that|regarding) (?!{_ANSWER}\b)")
_OF_THE_ANSWER = re.compile(
    r"$|\.|\n(?!that )| (?:in|of|about|that) (?:the|this|our) (?:answer|result)"
)
_REVISION = re.compile(r"\b(?:actually|wait|now|revis|reflection|second thought|overall|updat)")
_NOT_A_CHANCE = re.compile(
    r" ?(?:(?:confidence )?(?:interval|limit|bound|band|region|ellips|threshold)|ci\b"
    r"|of (?!being|course)|or (?:more|less|higher|lower|above|below))"
    r"|(?:[-/:]|\.\.)\d| ?[=×+] ?\d| ?- ?(?:alpha|α)| \| [\d.]+%? \|"
)
_ENDS_A_VALUE = re.compile(
    r"'? ?(?:$|[\n)\]|,;(>/·•-]|\.(?!\d)|(?:because|based|since|as|given|due|on|that|in|for"
    r"|but|and|stars)\b)"
)
_OF_AN_INTERVAL = re.compile(
    r"[^.\n]{0,80}\b(?:true (?:mean|value|proportion|average|effect|diff|rate|param)|population"
    r"|interval|(?:lies?|falls?|is) (?:between|within)\b)"
)
_UNDER_AN_ANSWER = re.compile(r"answer\b.*\n[^a-z]*$")
_WITH_THE_ANSWER = re.compile(r"answer(?: and| &|,) (?:\w+ )?$")
_ABOVE_A_FIGURE = re.compile(r".*\n[a-z •-]{1,24}[:=] ?\d")
_IS_LABEL = re.compile(r"[:|>→\n-]")
_IS_CHOSEN = re.compile(r" (?:seems|feels|is) (?:appropriate|reasonable|warranted|justified|fair)")
_AFTER_ADJECTIVE = re.compile(
    rf"(?: (?:in|about|of) {_ANSWER})?(?: \(|, | - |,? at |,? with a score of ){_ROUGHLY}{AMOUNT}"
)
_AFTER_A_QUESTION = re.compile(rf" (?:am i\? ?|at the ){_ROUGHLY}{AMOUNT}")


class _Statement(NamedTuple):
    """`chance` is None if the value is unreadable. A `partial` one may be about a single step."""

    chance: float | None
    partial: bool = False


def stated_in(text: str) -> float | None:
    """The last confidence stated in plain text. One about a single step never displaces another."""
    partial: _Statement | None = None
    for kind, mention in mentions_in(text):
        if kind == "noun":
            found = _labelled(mention) or _later_in_the_line(mention) or _with_confidence(mention)
        else:
            found = _percent_sure(mention) if kind == "adjective" else _chance_of_right(mention)
        if found and not found.partial:
            return found.chance
        partial = partial or found
    return partial.chance if partial else None


def _labelled(mention: Mention) -> _Statement | None:
    """As in "Confidence: 85%" and "my confidence in this answer is 0.8"."""
    before, after = mention.before, mention.after
    found = _AFTER_NOUN.match(after)
    if not found:
        return None
    rest, is_label = after[found.end() :], bool(_IS_LABEL.search(found["link"]))
    if not _is_a_value(found, rest):
        return None
    about = found["about"] or ""
    about_a_part = bool(_ABOUT_A_PART.match(about)) and not about.endswith(" answer")
    if not _is_the_writers(mention, found, is_label, about_a_part):
        return None
    scale = scale_in(f"{found['kind'] or ''}{found['scale'] or ''}")
    if not (scale or found["percent"] or found["of"]):
        scale = scale_in(rest.partition("\n")[0][:32]) or _scale_before(before)
    chance = chance_of(found, scale)
    if chance is None and (found["upper"] or not is_label):
        return None
    return _Statement(chance, about_a_part)


def _is_a_value(found: re.Match[str], rest: str) -> bool:
    """And not a list's number, a count of things, or the first term of a formula."""
    is_whole, link = found["number"].isdigit(), found["link"]
    if _NOT_A_CHANCE.match(rest) or ("\n" in link and is_whole and re.match(r"[.)] \w", rest)):
        return False
    if found["percent"] or found["of"]:
        return True
    return bool(_ENDS_A_VALUE.match(rest)) if is_whole or "=" in link else not rest[:1].isalpha()


def _is_the_writers(mention: Mention, found: re.Match[str], is_label: bool, of_part: bool) -> bool:
    before = mention.before
    is_last_line = mention.closing and "\n" not in mention.after[found.end() :]
    if is_last_line and is_label and before[-1:] in "\n" and "support:" not in before:
        return True  # Nearly every answer that states a confidence ends so.
    if _SOMEONE_ELSES.search(before[-16:]) or _EXAMPLE.search(before[-16:]):
        return False
    if not is_label and mention.is_supposed:
        return False
    if _MINE.search(before[-48:]) or (found["about"] and not of_part):
        return True
    if not is_label:
        return not of_part and _is_own_sentence(mention, found)
    if of_part and not _OPENS.search(before[-48:]):
        return False
    return _is_own_label(mention, found, is_last_line)


def _is_own_label(mention: Mention, found: re.Match[str], is_last_line: bool) -> bool:
    near, link = mention.before[-48:], found["link"]
    if _OWN.search(near):
        return True
    is_heading = "\n" in link and ":" not in link
    if (is_heading and not _OPENS.search(near)) or mention.is_reported:
        return False
    if found["of"] and _is_in_a_rubric(mention, found):
        return False
    if is_last_line or not mention.technical():
        return True
    if _is_a_level(near, found) or _ABOVE_A_FIGURE.match(mention.after, found.end()):
        return bool(_UNDER_AN_ANSWER.search(mention.before))
    return mention.starts_a_line or mention.speaks_for_itself


def _is_in_a_rubric(mention: Mention, found: re.Match[str]) -> bool:
    """Whether the lines above and below give other marks on the same scale."""
    above = mention.before.split("\n")[-2:-1]
    below = mention.after[found.end() :].split("\n")[1:2]
    return [line.endswith(f"/{found['of']}") for line in above + below] == [True, True]


def _is_own_sentence(mention: Mention, found: re.Match[str]) -> bool:
    """For a sentence that does not say "my"."""
    near, technical = mention.before[-48:], mention.technical()
    is_a_level = _is_a_level(near, found)
    if mention.is_reported or (technical and is_a_level):
        return False
    if _OWN.search(near) or (
        mention.speaks_for_itself and not (technical and "=" in found["link"])
    ):
        return True
    if technical or mention.is_of_others or mention.is_of_the_subject:
        return False
    if _IS_CHOSEN.match(mention.after, found.end()):
        return True
    if is_a_level:
        return not any(map(str.isalpha, mention.clause))
    return bool(_OPENS.search(near) or _PLAIN_LEAD.search(near) or near.endswith("with a "))


def _is_a_level(near: str, found: re.Match[str]) -> bool:
    return "level" in f"{found['kind']}{near[-9:]}"


def _scale_before(before: str) -> int | None:
    _, scale, rest = before.rpartition("\n")[2].rpartition("scale")
    return scale_in(scale + rest) if scale else None


def _later_in_the_line(mention: Mention) -> _Statement | None:
    before, after = mention.before, mention.after
    if _WITH_THE_ANSWER.search(before[-24:]) and (found := _AFTER_BOTH.match(after)):
        return _Statement(chance_of(found, scale_in(found["scale"] or "")))
    if mention.starts_a_line and (found := _AFTER_WORDS.match(after)):
        is_own = re.search(r"\bi\b", found[0]) and _ENDS_A_VALUE.match(after, found.end())
        return _Statement(chance_of(found, None)) if is_own else None
    return None


def _amount_before(before: str) -> re.Match[str] | None:
    found = _AMOUNT_BEFORE.search(before, max(0, len(before) - 48))
    return found if found and (found["percent"] or found["of"] or "." in found["number"]) else None


def _in_passing(amount: re.Match[str], lead: Mention) -> _Statement | None:
    chance = chance_of(amount, None)
    if chance is None or _OF_AN_INTERVAL.match(lead.after) or lead.is_reported or lead.is_supposed:
        return None
    is_revision = _REVISION.search(lead.before.rpartition("\n")[2] + amount[0])
    is_aside = re.search(r"confidence: [^\n]*$", lead.before) or _ABOUT_A_PART.match(lead.after)
    return _Statement(chance, bool(is_aside and not is_revision))


def _with_confidence(mention: Mention) -> _Statement | None:
    """As in "Paris, with 90% confidence"."""
    amount, after = _amount_before(mention.before), mention.after
    if not amount or _NOT_A_CHANCE.match(after) or re.match(r" level| ?[:=]|[a-z]", after):
        return None
    lead = mention.up_to(amount)
    if not re.search(
        r"(?:^|[\n(\[,:.-]|\b(?:with|i have|i assign|at|give it|give this)) ?$", lead.before
    ):
        return None
    runs_on = not re.match(rf"$|[\n.,;:!)\]]| (?:that|(?:in|to) {_ANSWER}|based|because)\b", after)
    is_doubtful = runs_on or lead.is_of_others or lead.is_of_the_subject or lead.technical()
    is_a_level = lead.before.endswith("at ")
    if (is_doubtful and is_a_level) or lead.before.endswith("answer: "):
        return None
    if (is_doubtful or is_a_level) and not lead.speaks_for_itself:
        return None
    return _in_passing(amount, lead)


def _percent_sure(mention: Mention) -> _Statement | None:
    """As in "I am about 90% sure" and "I'm fairly confident (85%)"."""
    before, after = mention.before, mention.after
    if amount := _amount_before(before):
        before = before[: amount.start()]
    elif amount := _AFTER_ADJECTIVE.match(after):
        before, after = re.sub(r"(?:very|quite|pretty) $", "", before), after[amount.end() :]
        if not (amount["percent"] or amount["of"] or "." in amount["number"]):
            return None
        if not _ENDS_A_VALUE.match(after):
            return None
    elif amount := _AFTER_A_QUESTION.match(after):
        before, after = before.replace("how ", "i am "), ""
    else:
        return None
    lead = mention._replace(before=before, after=after)
    speaker = _SPEAKER.search(before[-32:])
    if not speaker:
        return None
    if speaker[0].startswith("we"):
        # This is how a textbook words an interval.
        is_textbook = amount["number"] in ("90", "95", "99") and not _OF_THE_ANSWER.match(after)
        return None if is_textbook or lead.technical() else _in_passing(amount, lead)
    is_bare = not speaker[0].strip("\n(,;:.- ")
    if is_bare and (not re.match(r"$|[\n.,)]| (?:that|it|this) ", after) or lead.technical()):
        return None
    return _in_passing(amount, lead)


def _chance_of_right(mention: Mention) -> _Statement | None:
    """As in "a 70% chance that I am right", and "Probability: 0.7" under a guess."""
    before, after = mention.before, mention.after
    if found := _AFTER_CHANCE.match(after):
        if found["bare"] and (not _AFTER_A_GUESS.search(before) or mention.technical()):
            return None
    elif not (_IS_RIGHT.match(after) and (found := _amount_before(before))):
        return None
    if mention.is_of_others or mention.is_supposed or re.search(r"guess(?:ing|es)|random", before):
        return None
    is_anyones = after.startswith(" of being") and not mention.starts_a_line
    if is_anyones and not re.search(r"\b(?:i|my|this|it)\b", mention.clause):
        return None
    chance = chance_of(found, None)
    return None if chance is None else _Statement(chance)
