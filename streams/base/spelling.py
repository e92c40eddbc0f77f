"""One spelling for the texts that a person who searches would call the same."""

from unicodedata import category, normalize


def searchable(text: str) -> str:
    """Without case, width, accents or invisible characters such as joiners."""
    if text.isascii():
        return text.lower()
    folded = normalize("NFKD", normalize("NFKD", text).casefold())
    return normalize("NFC", "".join([c for c in folded if category(c) not in ("Mn", "Cf")]))
