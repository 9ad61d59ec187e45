"""Coverage-guided fuzzing of the message parsers: python benchmarks/fuzz.py -max_total_time=120"""

import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris
from confluent_kafka import Message

with atheris.instrument_imports(include=["egzsl_daemon"]):
    from egzsl_daemon.errors import BadInputError
    from egzsl_daemon.media.decode import read_pixels
    from egzsl_daemon.messages.frames import parse_frame
    from egzsl_daemon.messages.labels import parse_label
    from egzsl_daemon.messages.payload import Space

SEEDS = [
    b'\n\n{"embedding": [1, 0.5e3], "model": "m/1", "camera": "a", "id": 1, "label": "x"}',
    b'a\nb\n{"image": "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="}',
    b'\n\n{"label": "a", "description": "b", "background": true, "camera": "c", "region": "d"}',
    b'\n\n{"op": "camera", "camera": "a", "regions": {"b": {"box":[0,0,1,1],"classes":["c"]}}}',
    b'\n\n{"op": "close", "through": {"0": 5}}',
    b'\n\n{"op": "rename", "class": "a", "to": "b"}',
    b"key\nheader\nP5 2 1 255 ab",
]


def parse(data):
    """The first line is the key, and the second is every header's value."""
    key, header, value = [*data.split(b"\n", 2), b"", b""][:3]
    headers = [(name, header) for name in ("camera", "label", "file", "region")]
    for parser in (partial(parse_frame, space=Space("m/1", 2)), parse_label):
        with contextlib.suppress(BadInputError):
            parsed = parser(Message(key=key, value=value, headers=headers))
            if isinstance(getattr(parsed, "content", None), bytes):
                read_pixels(parsed.content, 8)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            (Path(corpus) / str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], parse)
        atheris.Fuzz()
