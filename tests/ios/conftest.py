import pytest

from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.learning.ios.recipe import Recipe
from egzsl_daemon.learning.ios.teaching import teach_ios
from egzsl_daemon.learning.ios.training import Trainer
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
    recipe = Recipe(base_steps=2, later_steps=2)
    return lambda curriculum, previous=None: teach_ios(curriculum, text, previous, recipe)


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
