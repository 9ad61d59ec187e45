import pytest

from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.teaching import teach_ios
from egzsl_daemon.model.ios.training import Trainer
from support.ios import PlainForm, Scenes


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """The folder of trained sessions, empty for each test."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "egzsl-daemon" / "ios"


@pytest.fixture
def text(tiny_model, stored):
    return TextEncoder(ModelFolder.open(tiny_model))


@pytest.fixture
def scenes(text):
    return Scenes(text)


@pytest.fixture
def plain(text):
    return PlainForm(text.folder)


@pytest.fixture
def quickly(text):
    """Teaches with few steps, for tests of what is trained and not of how well."""
    config = IosConfig(base_steps=2, later_steps=2)
    return lambda training_set, previous=None: teach_ios(training_set, text, previous, config)


@pytest.fixture
def trained(monkeypatch):
    """The classes of each session that is trained during the test."""
    sessions, train = [], Trainer.train

    def record(trainer):
        session = train(trainer)
        sessions.append(session.class_ids)
        return session

    monkeypatch.setattr(Trainer, "train", record)
    return sessions
