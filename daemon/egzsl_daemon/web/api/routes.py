"""The console's addresses."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from egzsl_daemon import limits
from egzsl_daemon.messages.labels import COMMAND_BYTES
from egzsl_daemon.web.api import cameras, changes, classes, classify, history, pictures, stream
from egzsl_daemon.web.api.context import Console, Handler, endpoint

STATIC = Path(__file__).parents[1] / "static"


def console_routes(console: Console) -> list[BaseRoute]:
    def get(path: str, handler: Handler) -> Route:
        return Route(f"/api/{path}", endpoint(console, handler), max_body_size=0)

    def post(path: str, handler: Handler, most_bytes: int = COMMAND_BYTES) -> Route:
        serve = endpoint(console, handler)
        return Route(f"/api/{path}", serve, methods=["POST"], max_body_size=most_bytes)

    def page(_: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    return [
        Route("/", page),
        Mount("/static", StaticFiles(directory=STATIC)),
        get("overview", stream.overview),
        get("cameras", cameras.listing),
        get("camera", cameras.one),
        get("events", stream.events),
        get("review", stream.review),
        get("evolution", stream.evolution),
        get("classes", classes.overview),
        get("shots", classes.shots),
        get("sessions", classes.sessions),
        get("nearest", classes.nearest),
        get("history", history.timeline),
        get("history/moment", history.moment),
        get("pictures/camera", pictures.of_camera),
        get("pictures/frame", pictures.of_frame),
        get("pictures/seen", pictures.as_seen),
        get("pictures/shot", pictures.of_shot),
        get("pictures/past", pictures.of_the_past),
        post("classify", classify.photo, limits.MESSAGE_BYTES),
        post("teach/photo", changes.teach_photo, limits.MESSAGE_BYTES),
        post("teach/frame", changes.teach_frame),
        post("teach/past", changes.teach_past),
        post("teach/name", changes.teach_name),
        post("describe", changes.describe),
        post("command", changes.command),
        post("outcome", changes.outcome),
        post("dismiss", changes.dismiss),
    ]
