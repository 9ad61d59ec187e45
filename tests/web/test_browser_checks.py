"""From replies to spot checks to each camera's accuracy."""

import pytest
from playwright.sync_api import expect

from support.browser import go, open_console, press, sees
from support.console import Api
from support.pictures import photo
from support.rig import cli, headers, until


def test_replies_to_spot_checks_give_an_accuracy_that_outlasts_the_disk(rig, page):
    daemon = rig.start()
    api = Api(daemon)
    api.change("teach/name", label="van")
    for seed in range(5):
        api.change("teach/photo", photo("red", seed), label="car")
    api.command("camera", camera="gate", classes=["car"])
    rig.send("", [photo("red")] * 10, key="gate")
    rig.predictions(10)
    rig.send("", [photo("red", seed) for seed in range(10, 19)], key="gate")
    until(lambda: api.get("overview")["to_check"] == 4)
    rig.predictions(19)
    api.command("rename", **{"class": "car", "to": "taxi"})

    def accuracy(replica):
        found = replica.status()["camera_accuracy"].get("gate", {})
        return found.get("right"), found.get("checked"), found.get("estimate")

    open_console(page, daemon, "camera", "gate")
    sees(page, "Not measured yet.")
    go(page, "review")
    check = page.locator(".check:not([inert])").first
    expect(check).to_contain_text("What does this show?")
    expect(check.locator(".pill")).to_have_count(0)
    press(check, "van")
    sees(page, "The model was wrong: it had answered “taxi”.")
    assert accuracy(daemon) == (0, 1, None)
    assert "gate: too few checked to tell" in cli("status", "--http", daemon.http).stdout
    press(page, "Undo")
    sees(page, "Undone.")
    assert accuracy(daemon) == (None, None, None)
    press(check, "taxi")
    sees(page, "The model was right: it had answered “taxi”.")
    go(page, "camera", "gate")
    sees(page, "Too few checks to tell.")

    (live,) = api.get("camera", camera="gate")["views"]
    api.change("teach/frame", label="taxi", frame=live["id"])  # chosen, so it is no check
    assert sum("answered" in headers(m) for m in rig.read(".labels") if m.headers()) == 2

    replies = [
        rig.embedding(0, label="taxi", camera="gate", answered=name)
        for name in ["taxi"] * 7 + ["van"] * 2
    ]
    rig.send(".labels", replies)
    sees(page, "80% right, likely 49% to 94%")
    go(page, "model")
    sees(page, "8 of 10 checks right")
    assert "gate: 80.0%, likely 49.0% to 94.3%" in cli("status", "--http", daemon.http).stdout
    fresh = rig.start(box="empty")
    assert accuracy(fresh) == (8, 10, 0.8)
    names = ("spot_checks", "accuracy_ratio", "accuracy_low_ratio", "accuracy_high_ratio")
    served = [fresh.metric(f"egzsl_camera_{name}", camera="gate") for name in names]
    assert served == pytest.approx([10, 0.8, 0.49, 0.94], abs=0.005)
