"""The dashboard's ES modules as one script, for a file that can load no other.

It knows the two forms that those modules use, `import { a } from "./x.js";` and `export`
before a declaration, and refuses any other.
"""

import re
from collections.abc import Mapping

_IMPORT = re.compile(r'^import (\{[\w,\s]+\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
_UNKNOWN = re.compile(r"^(?:import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)


def bundle(modules: Mapping[str, str], entry: str) -> str:
    """`entry` and all that it imports, each in a scope of its own."""
    scopes: dict[str, str] = {}

    def add(name: str) -> None:
        source = modules[name]
        for _, needed in _IMPORT.findall(source):
            if needed not in scopes:
                add(needed)
        exported = ", ".join(each for _, each in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
        if unknown := _UNKNOWN.search(body):
            raise ValueError(f"{name} cannot be bundled: {unknown[0]}")
        scopes[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exported} }};\n}})();\n'

    add(entry)
    return "const modules = {};\n" + "".join(scopes.values())
