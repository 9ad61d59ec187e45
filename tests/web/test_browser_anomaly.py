"""The console on a fixed camera, with the real weights: where a picture is new, and how much."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import go, open_console, press, sees
from support.console import Api
from support.fixed_camera import frame
from support.pictures import to_bytes
from support.rig import Rig, until


@pytest.fixture
def rig(broker, tmp_path, real_model):
    with Rig(broker, tmp_path, real_model) as made:
        yield made


def wide(seed, thing=None):
    """A wall beside a lawn, with the thing at the lawn's lower left."""
    picture = Image.new("RGB", (448, 224))
    for x, half in ((0, frame("brick")), (224, frame("grass", thing, seed, at=(8, 120)))):
        picture.paste(Image.open(io.BytesIO(half)), (x, 0))
    return to_bytes(picture)


def centre_of_heat(page, selector):
    """In shares of the element's sides, from what the browser really paints."""
    expect(page.locator(f"{selector} .heat")).to_have_count(1)
    element = page.locator(selector)
    element.evaluate("it => it.querySelector('img').style.filter = 'brightness(0)'")
    area = element.bounding_box()
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=area))), int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 60)
    return columns.mean() / pixels.shape[1], rows.mean() / pixels.shape[0]


def test_a_region_shows_where_it_is_new_and_its_sensitivity_can_be_set(rig, page):
    daemon = rig.start("--no-reuse", "--evolve", "off")
    api = Api(daemon)
    api.command("camera", camera="yard", regions={"lawn": {"box": [0.5, 0, 1, 1]}})

    def film(picture):
        before = api.get("camera", camera="yard")["views"]
        rig.send("", [picture], key="yard")
        return until(
            lambda: (
                (views := api.get("camera", camera="yard")["views"])
                and views[1]["id"] not in [each["id"] for each in before]
                and views[1]
            )
        )

    for seed in range(5):
        api.change("teach/frame", label="grass", frame=film(wide(seed))["id"])
    assert film(wide(5))["anomaly"] < 1
    api.post("dismiss", [each["id"] for each in api.get("review")["answered"]])
    visited = film(wide(6, "coffee"))
    assert (visited["status"], visited["anomaly"] > 1) == ("unknown", True)

    open_console(page, daemon, "camera", "yard")
    expect(page.get_by_role("region", name="lawn")).to_contain_text(f"{visited['anomaly']:.2f}")
    assert centre_of_heat(page, ".stage") == pytest.approx((0.625, 0.75), abs=0.08)

    api.command("patch", camera="yard", set={"sensitivity": 1.1})  # Review answers it again
    go(page, "review")
    page.locator(".group:not(.check)").get_by_label("Look closer").click()
    assert centre_of_heat(page, "dialog .layered") == pytest.approx((0.25, 0.75), abs=0.12)

    go(page, "camera", "yard")
    press(page, "Sensitivity 1.1")
    page.get_by_label("From 0.25 to 4").fill("0.25")
    press(page.locator("dialog"), "Save")
    expect(page.get_by_role("button", name="Sensitivity 0.25")).to_be_visible()
    (calmed,) = api.get("review")["answered"]
    assert (calmed["label"], calmed["anomaly"] < 1) == ("grass", True)
    press(page, "Undo")
    expect(page.get_by_role("button", name="Sensitivity 1.1")).to_be_visible()
    assert list(api.setup("yard")["regions"]) == ["lawn"]

    api.forget_all()  # to the encoder a blur is nearly a lawn, and so might pass for mislabelled
    tiny = to_bytes(Image.open(io.BytesIO(frame("astronaut"))).resize((12, 12)))
    for photo in (frame("astronaut"), frame("astronaut", seed=1), tiny):
        api.change("teach/photo", photo, label="astronaut")
    go(page, "classes")
    sees(page, "Sharp ones would help.")
    poor = page.locator(".suspect", has_text="set aside as too blurred or small")
    expect(poor.get_by_role("button")).to_have_text(["Remove"])
