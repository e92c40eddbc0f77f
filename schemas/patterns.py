"""Patterns of names, in which `*` matches any text and nothing else is special."""

from fnmatch import translate


def regex_of(pattern: str) -> str:
    return translate(pattern.replace("[", "[[]").replace("?", "[?]"))
