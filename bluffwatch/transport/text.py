"""Text as editors and spreadsheets save it."""

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, as a codec that drops any mark. None if in doubt."""
    readable = data.decode(errors="ignore")
    # The library goes by statistics, which can rank a garbled reading above valid UTF-8.
    if readable.encode() == data and "\0" not in readable:
        return "utf_8_sig"
    from charset_normalizer import from_bytes  # Slow to import, and most programs read no file.

    best = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    # UTF-8 with one damaged byte also decodes as Windows-1252, with every accent garbled.
    if best is None or (best.encoding == "cp1252" and not readable.isascii()):
        return None
    if best.encoding.startswith("utf_16") and str(best).startswith("\ufeff"):
        return "utf_16"
    return best.encoding.replace("utf_8", "utf_8_sig")
