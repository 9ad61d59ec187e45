import base64
import json
from functools import partial

import numpy as np
import pytest
from confluent_kafka import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages.commands import Rename
from egzsl_daemon.messages.frames import parse_frame
from egzsl_daemon.messages.labels import Label, parse_label, shot_id
from egzsl_daemon.messages.payload import Space

SPACE = Space("m/1", 2)
IMAGE = bytes(range(250, 256)) * 20 + b"!"


def message(value, **fields):
    return Message(value=json.dumps(value).encode() if isinstance(value, dict) else value, **fields)


@pytest.mark.parametrize(
    "encoded",
    [
        base64.b64encode(IMAGE),
        base64.encodebytes(IMAGE),
        base64.urlsafe_b64encode(IMAGE).rstrip(b"="),
        b"data:image/jpeg;base64," + base64.b64encode(IMAGE),
    ],
)
def test_every_spelling_of_base64_is_the_same_shot(encoded):
    label = parse_label(message({"label": "a", "image": encoded.decode()}))

    assert label == parse_label(message(IMAGE, headers=[("label", b"a")]))
    assert shot_id(label.content) == shot_id(IMAGE) != shot_id(IMAGE, (0, 0, 0.5, 1))


def test_an_embedding_is_scaled_to_unit_length():
    value = b'\xef\xbb\xbf \n{"embedding": [3, 4], "model": "m/1", "extra": {}}'

    np.testing.assert_allclose(parse_frame(message(value), SPACE).content, [0.6, 0.8])


def test_the_camera_is_the_field_else_the_header_else_the_key():
    body, header = {"embedding": [1, 0], "model": "m/1"}, [("camera", b"header")]
    messages = [
        message(body | {"camera": 7}, headers=header, key=b"key"),
        message(body, headers=header, key=b"key"),
        message(body, headers=[("camera", None), ("trace", b"\xff")], key=b"key"),
        message(body, key=b"\xff"),
    ]

    assert [parse_frame(each, SPACE).camera for each in messages] == ["7", "header", "key", r"\xff"]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ({"embedding": [1, 0]}, 'needs "model": "m/1"'),
        ({"embedding": [1, 0], "model": "m/2"}, "m/2"),
        ({"embedding": [1], "model": "m/1"}, "1 numbers, not 2"),
        ({"embedding": [0, 0], "model": "m/1"}, "no usable direction"),
        ({"embedding": [1e300, 0], "model": "m/1"}, "no usable direction"),
        ({"embedding": [float("nan"), 0], "model": "m/1"}, "NaN"),
        ({"embedding": [[1, 0]], "model": "m/1"}, "got `array`"),
        ({"embedding": [0] * 200_000, "model": "m/1"}, "more than 100,000 values"),
        ({"embedding": [1, 0], "model": "m/1", "image": "AA"}, "not both"),
        ({"image": "AAAA", "camera": "x" * 201}, "limit is 200"),
        ({"image": "AAAA", "id": "x" * 201}, "limit is 200"),
        ({"image": "https://example.com/a.jpg"}, "not its path or address"),
        ({"camera": "a"}, 'needs "image" or "embedding"'),
        (b'{"a":' + b"[" * 1_000_000, "nested too deeply"),
        (b'{"camera": "\xff"}', "bad JSON"),
        (b"[1, 2]", "Expected `object`"),
        (bytes(limits.MESSAGE_BYTES + 1), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_with_its_reason(value, why):
    with pytest.raises(BadInputError, match=why):
        parse_frame(message(value), SPACE)


def test_a_header_that_is_not_utf8_is_named():
    with pytest.raises(BadInputError, match="the camera header is not UTF-8"):
        parse_frame(message(IMAGE, headers=[("camera", b"\xff")]), SPACE)


def test_labels_and_commands():
    by_name = {"label": "  Fork  lift ", "description": "yellow"}

    assert parse_label(message(by_name)) == Label("Fork lift", None, "yellow")
    assert parse_label(message({"op": "rename", "class": "a", "to": "b"})) == Rename("a", "b")


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ({"op": "forget", "label": "a"}, "unknown field `label`"),
        ({"op": "undo", "sesion": 1}, "unknown field `sesion`"),
        ({"op": "rollback", "checkpoint": 3}, "checkpoint"),
        ({"op": "camera", "camera": "a", "regions": {"b": {"box": [0.5, 0, 0.2, 1]}}}, "a box is"),
        ({"label": "x" * 201}, "limit is 200"),
        ({"label": "a", "description": "x" * 1001}, "limit is 1,000"),
        (IMAGE, "names no class"),
        ({"label": "a", "img": "AAAA"}, "no field 'img'; a shot goes in"),
        ({"label": "a", "Image": "AAAA"}, "did you mean 'image'"),
        ({"label": "a", "image": "AAAA", "backgroud": True}, "did you mean 'background'"),
        ({"label": "a", "camera": "b", "region": "c"}, "holds no shot"),
        ({"label": "a", "embedding": [1, 0]}, "names no model"),
        ({"op": "undo", "session": 1, "lesson": "a"}, "not both"),
    ],
)
def test_a_bad_label_is_refused_with_its_reason(value, why):
    with pytest.raises(BadInputError, match=why):
        parse_label(message(value))


def test_a_senders_own_fields_may_come_with_a_shot():
    sent = {"label": "a", "image": "AAAA", "id": 7, "source": "phone", "lesson": 12}

    assert parse_label(message(sent)) == Label("a", bytes(3), lesson="12")


@pytest.mark.parametrize("start", [0, 0.02, 0.06, 0.28, 0.57, 0.99])
def test_the_smallest_box_fits_anywhere(start):
    box = [start, start, round(start + 0.01, 2), round(start + 0.01, 2)]
    setup = parse_label(message({"op": "camera", "camera": "a", "regions": {"b": {"box": box}}}))

    assert setup.regions["b"].box == tuple(box)


FIELDS = ["image", "embedding", "camera", "id", "label", "op", "class", "to", "through", "regions"]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS | st.sampled_from(["rename", "close", "camera", "undo"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
BODIES = st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=3)
HEADERS = st.lists(st.tuples(st.sampled_from(["camera", "label", "file"]), st.none() | st.binary()))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.binary() | BODIES | BODIES.map(lambda body: body | {"model": "m/1"}), HEADERS)
def test_any_message_is_understood_or_refused(value, headers):
    for parse in (partial(parse_frame, space=SPACE), parse_label):
        try:
            content = getattr(parse(message(value, headers=headers)), "content", None)
        except BadInputError as error:
            assert 0 < len(str(error)) < 2_000
        else:
            assert not isinstance(content, np.ndarray) or np.linalg.norm(content) == pytest.approx(
                1
            )


@pytest.mark.parametrize(
    ("value", "blamed"),
    [
        (b'{"embedding": [1, -Infinity]}', True),
        (b'\xef\xbb\xbf{"embedding": [NaN]}', True),
        (b'{"image": "AANaNAInfinityA', False),
        (b'{"image": "AANaNA", "id": []}', False),
        (b'{"image": "AANaNA",}', False),
    ],
)
def test_nan_is_blamed_only_where_it_stands_for_a_number(value, blamed):
    with pytest.raises(BadInputError, match="bad JSON") as refusal:
        parse_frame(message(value), SPACE)
    assert ("NaN" in str(refusal.value)) == blamed
