"""What the console's endpoints share."""

import io
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.app.daemon import Daemon
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.history.worker import HistoryWorker
from egzsl_daemon.kafka.admin import UnavailableError
from egzsl_daemon.pipeline.loop import Loop
from egzsl_daemon.pipeline.views import classes_allowed
from egzsl_daemon.training.trained_model import TrainedModel
from egzsl_daemon.web.frame_sampler import FrameSampler
from egzsl_daemon.web.label_producer import LabelProducer
from egzsl_daemon.web.samples import FrameSample

Json = dict[str, Any]


@dataclass(frozen=True)
class Console:
    daemon: Daemon
    sampler: FrameSampler
    label_producer: LabelProducer
    past: HistoryWorker

    @property
    def loop(self) -> Loop:
        if self.daemon.loop is None:
            raise UnavailableError("the daemon is still starting")
        return self.daemon.loop

    @property
    def snapshot(self) -> Snapshot:
        if (snapshot := self.daemon.snapshot) is None:
            raise UnavailableError("the daemon is still starting")
        return snapshot

    @property
    def trained(self) -> TrainedModel:
        return self.snapshot.trained

    def sample(self, id: str) -> FrameSample:
        if found := self.sampler.find(id):
            return found
        raise HTTPException(404, "this frame is no longer in memory")

    def answered(self, view: FrameSample) -> str | None:
        """A spot check's class by its name of today. None if it has been forgotten."""
        taught = self.trained.label_state.classes.get(view.answered_id or "")
        return taught.name if taught and view.spot_check else None

    def describe(self, view: FrameSample, with_map: bool = True) -> Json:
        setup = self.trained.label_state.cameras.get(view.camera)
        grid = view.verdict.anomaly_map if with_map else None
        return {
            "id": view.id,
            "camera": view.camera,
            "region": view.region,
            "timestamp": view.timestamp,
            "pictured": view.picture is not None,
            "limited_to": classes_allowed(setup, view.region),
            "object": view.object,
            "answered": self.answered(view),
            **msgspec.structs.asdict(view.verdict),
            "anomaly_map": None if grid is None else grid.astype(float).round(2).tolist(),
        }


@dataclass(frozen=True)
class Call:
    request: Request
    body: bytes

    def query[Query](self, name: str, shape: type[Query], default: Query | None = None) -> Query:
        try:
            return msgspec.convert(
                self.request.query_params.get(name, default), shape, strict=False
            )
        except msgspec.ValidationError as error:
            raise BadInputError(f"bad {name}: {error}") from error

    def page(self, total: int, size: int) -> tuple[slice, Json]:
        """The part of a list that was asked for, or the nearest that exists."""
        pages = max(1, math.ceil(total / size))
        page = min(max(self.query("page", int, 0), 0), pages - 1)
        return slice(page * size, (page + 1) * size), {"total": total, "page": page, "pages": pages}


Handler = Callable[[Console, Call], object]
"""Returns a picture, or something to encode as JSON."""


def endpoint(console: Console, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    def respond(call: Call) -> Response:
        try:
            answer = handler(console, call)
        except UserError as error:
            return PlainTextResponse(str(error), 400 if isinstance(error, BadInputError) else 503)
        if not isinstance(answer, Image.Image):
            return Response(msgspec.json.encode(answer), media_type="application/json")
        file = io.BytesIO()
        answer.save(file, "JPEG", quality=85, comment=b"")
        return Response(file.getvalue(), media_type="image/jpeg")

    async def serve(request: Request) -> Response:
        return await run_in_threadpool(respond, Call(request, await request.body()))

    return serve
