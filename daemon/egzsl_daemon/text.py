"""Users' text: reading their files, comparing their names and showing them safely."""

import re
import unicodedata
from functools import lru_cache, partial
from pathlib import Path

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError, UserError

_MEANINGFUL = re.compile("<(super|sub|circle|fraction)>")
_compatible = partial(unicodedata.normalize, "NFKC")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def bounded(text: str, what: str, limit: int = limits.NAME_LENGTH) -> str:
    if len(text) > limit:
        raise BadInputError(f"the {what} has {len(text):,} characters; the limit is {limit:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:  # file names and arguments can hold any bytes
        raise BadInputError(f"the {what} {text!r} is not UTF-8") from error
    return text


def class_name(typed: str) -> str:
    """A class's name as it is shown: what the user typed, without stray spaces."""
    name = " ".join(unicodedata.normalize("NFC", bounded(typed, "class name")).split())
    if not class_key(name):
        raise BadInputError("the class name is empty")
    return name


@lru_cache(maxsize=2 * limits.CLASSES)
def class_key(name: str) -> str:
    """Equal for names that a person would take for the same class."""
    # Raised, lowered and circled signs and fractions mean something else than plain ones: 10⁴, 104.
    plain = (
        letter if _MEANINGFUL.match(unicodedata.decomposition(letter)) else _compatible(letter)
        for letter in name
    )
    folded = unicodedata.normalize("NFC", "".join(plain)).casefold()
    visible = "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")
    return " ".join(visible.split())


def natural_order(name: str) -> str:
    """A sort key by which 9 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal or forge a log line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def duration(seconds: float) -> str:
    """In its two largest units, such as 2 h 5 min."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours:,} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"
