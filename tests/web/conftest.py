import contextlib

import pytest

from support.browser import PATIENCE, chromium
from support.console import Api
from support.rig import Rig, until

PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}
# A note goes after some seconds, which a busy machine may need before the test reads it.
LASTING_NOTES = """{
    const later = setTimeout;
    window.setTimeout = (act, wait) => later(act, wait > 5000 ? 1e6 : wait);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    """Each is a browser of its own. A script error, a broken content policy or a request to
    elsewhere fails the test."""
    faults = []
    with contextlib.ExitStack() as contexts:

        def make(**device):
            context = contexts.enter_context(browser.new_context(**device))
            context.set_default_timeout(PATIENCE)
            context.add_init_script(LASTING_NOTES)
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda note: "Content Security" in note.text and faults.append(note))
            page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
            return page

        yield make
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def phone(new_page):
    return new_page(**PHONE)


@pytest.fixture(params=["page", "phone"])
def either(request):
    return request.getfixturevalue(request.param)


class Fleet:
    """Two replicas with a partition each. Frames go to the first."""

    def __init__(self, rig):
        rig.tune("session.timeout.ms=45000")  # a busy machine must not move the partitions
        self.rig = rig
        self.replicas = [rig.start(box=box, wait=False) for box in ("first", "second")]
        self.first, self.second = (replica.ready() for replica in self.replicas)
        until(lambda: all(len(each.status()["partitions"]) == 1 for each in self.replicas))
        self.api = Api(self.first)

    def film(self, camera, *frames, **options):
        (partition,) = self.first.status()["partitions"]
        self.rig.send("", frames, key=camera, partition=partition, **options)

    def serves(self, classes):
        until(lambda: all(replica.classes() == classes for replica in self.replicas))

    def start_with(self, *names):
        self.api.forget_all()
        for name in names:
            self.api.change("teach/name", label=name)
        self.serves(dict.fromkeys(names, 0))


@pytest.fixture(scope="module")
def fleet(broker, tmp_path_factory, tiny_model):
    with Rig(broker, tmp_path_factory.mktemp("fleet"), tiny_model, partitions=2) as rig:
        yield Fleet(rig)
