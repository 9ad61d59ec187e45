"""Passwords from variables and files."""

import pytest

from egzsl_daemon.cli.secrets import expand
from egzsl_daemon.errors import UserError


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        ("rtsp://admin:${WORD}@cam/main", "rtsp://admin:a%2Fb%3A%40%25@cam/main"),
        ("http://cam/shot?user=a@b&key=${WORD}", "http://cam/shot?user=a@b&key=a%2Fb%3A%40%25"),
        ("tgram://${WORD}/chat", "tgram://a/b:@%/chat"),
        ("${WORD}", "a/b:@%"),
        ("Bearer ${WORD}", "Bearer a/b:@%"),
        ("rtsp://admin:pa$$word@cam", "rtsp://admin:pa$$word@cam"),
    ],
)
def test_a_value_is_escaped_only_where_an_address_needs_it(given, filled, monkeypatch):
    monkeypatch.setenv("WORD", "a/b:@%")

    assert expand(given, "here") == filled


def test_a_file_is_read_as_notepad_saves_it_and_its_text_is_no_reference(tmp_path):
    file = tmp_path / "who@where?"
    file.write_bytes(b"\xef\xbb\xbf ${HOME}\r\n")

    assert expand(f"${{file:{file}}}", "here") == " ${HOME}"
    assert expand(f"mqtt://me:${{file:{file}}}@host", "here") == "mqtt://me:%20%24%7BHOME%7D@host"


@pytest.mark.parametrize(
    ("reference", "why"),
    [
        ("${NO_SUCH_WORD}", "here: the variable NO_SUCH_WORD is not set"),
        ("${file:/no/such/file}", "here: cannot read /no/such/file"),
        ("${file:/dev/null}", "here: the file /dev/null is empty"),
        ("${WORD", "here: write"),
    ],
)
def test_a_missing_value_is_named_without_the_text_around_it(reference, why):
    with pytest.raises(UserError, match=why) as caught:
        expand(f"rtsp://admin:hunter2{reference}@cam", "here")

    assert "hunter2" not in str(caught.value)
