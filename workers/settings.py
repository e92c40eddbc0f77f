from bluffwatch.transport.settings import (
    DEFAULT_DATA,
    DEFAULT_FILE,
    NAMES,
    SECRETS,
    BadSetting,
    Settings,
    load_settings,
    read_toml,
    suggestion,
)

__all__ = [
    "DEFAULT_DATA",
    "DEFAULT_FILE",
    "NAMES",
    "SECRETS",
    "BadSetting",
    "Settings",
    "load_settings",
    "read_toml",
    "suggestion",
]
