"""The dashboard's files, as installed."""

from importlib.resources import files

MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}

# Trusted Types makes the browser refuse every way of turning text into markup.
LOCKED_DOWN = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def static_files() -> dict[str, str]:
    """Each file's text, by name."""
    return {
        each.name: each.read_text(encoding="utf-8")
        for each in files("bluffwatch.workers.dashboard").joinpath("static").iterdir()
        if each.name.rpartition(".")[2] in MEDIA_TYPES
    }
