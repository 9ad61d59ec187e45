"""Keeps passwords out of the config file: ${NAME} is a variable, and ${file:PATH} a file's text."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text

_REFERENCE = re.compile(r"\$\{(?:file:(?P<file>[^}]+)|(?P<variable>[A-Za-z_]\w*))\}")


def expand(text: str, where: str) -> str:
    """Fill in the references. `where` begins any error, such as "site.toml, [cameras.gate]".

    In the login or the query of an address the value is escaped, so it may hold any character.
    """
    # Blanked, so that the marks in a file's path are not taken for those of the address.
    outline = _REFERENCE.sub(lambda found: " " * len(found[0]), text)
    if "${" in outline:
        raise UserError(
            f"{where}: write ${{NAME}} for a variable, or ${{file:PATH}} for a file; "
            "put a password that itself holds ${ in one of those"
        )
    parts = re.match(r"[\w+.-]+://(?P<login>[^?]*@)?[^?]*(?P<query>.*)", outline, re.DOTALL)
    escaped = [range(*parts.span(name)) for name in ("login", "query")] if parts else []

    def fill(reference: re.Match[str]) -> str:
        try:
            value = _value(reference)
        except UserError as error:
            raise UserError(f"{where}: {error}") from error
        if any(reference.start() in span for span in escaped):
            return quote(value, safe="", errors="surrogateescape")
        return value

    return _REFERENCE.sub(fill, text)


def _value(reference: re.Match[str]) -> str:
    if path := reference["file"]:
        what, value = f"the file {path}", read_text(Path(path).expanduser())
    else:
        name = reference["variable"]
        what, value = f"the variable {name}", os.environ.get(name, "")
    # Editors end a file with a line break, and Windows leaves half of one in a variable.
    if not (value := value.rstrip("\r\n")):
        raise UserError(f"{what} is empty" if path else f"{what} is not set")
    return value
