import pytest

from support.receivers import Webhook


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server
