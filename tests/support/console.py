"""The console's API, called as its page calls it."""

import io
import json

import httpx
import numpy as np
from PIL import Image

from support.pictures import photo, to_bytes
from support.rig import until


class Api:
    def __init__(self, daemon):
        self.client = httpx.Client(
            base_url=f"http://{daemon.http}/api/",
            headers={"Authorization": f"Bearer {daemon.token}"},
            trust_env=False,
            timeout=60,
        )

    def get(self, path, **query):
        return self.client.get(path, params=query).raise_for_status().json()

    def picture(self, kind, **query):
        response = self.client.get(f"pictures/{kind}", params=query).raise_for_status()
        return Image.open(io.BytesIO(response.content))

    def post(self, path, body=b"", **query):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.post(path, content=content, params=query)

    def change(self, path, body=b"", **query):
        """The outcome, once the serving model shows it."""
        position = self.post(path, body, **query).raise_for_status().json()
        sent = {"positions": [position], "lesson": query.get("lesson")}
        return until(lambda: (found := self.post("outcome", sent).json())["applied"] and found)

    def command(self, op, **fields):
        assert self.change("command", {"op": op, **fields})["refused"] == []

    def setup(self, camera):
        return self.get("camera", camera=camera)["setup"]

    def skip_review(self):
        review = self.get("review")
        groups = *review["groups"], review["answered"], review["spot_checks"]
        self.post("dismiss", [frame["id"] for group in groups for frame in group])

    def forget_all(self):
        for each in self.get("overview")["status"]["classes"]:
            self.command("forget", **{"class": each["name"]})


def halves(left, right):
    picture = Image.new("RGB", (640, 360))
    for x, colour in ((0, left), (320, right)):
        picture.paste(Image.open(io.BytesIO(photo(colour, size=(320, 360)))), (x, 0))
    return to_bytes(picture)


def strongest_colour(picture):
    return ("red", "green", "blue")[np.asarray(picture).mean(axis=(0, 1)).argmax()]
