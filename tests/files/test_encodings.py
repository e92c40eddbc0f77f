"""Valid UTF-8 is read as such, however it scores against other encodings."""

import random

from bluffwatch.transport.text import encoding_of

WORDS = [
    "tolerance",
    "δ:",
    "α",
    "= 0.05",
    "`search-*`",
    "#",
    "é",
    "{}",
    "[x]",
    "%",
    "\n",
    "😀",
    "the",
]


def test_any_valid_utf_8_is_read_as_it_was_written():
    luck = random.Random(0)
    for _ in range(300):
        weights = [luck.random() ** 3 for _ in WORDS]
        text = " ".join(luck.choices(WORDS, weights, k=luck.randint(1, 2000)))
        data = text.encode()
        assert data.decode(encoding_of(data) or "ascii") == text
