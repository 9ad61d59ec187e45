"""The daemon's HTTP server, on a thread of its own."""

import socket

import msgspec
import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from egzsl_daemon.addresses import http_address
from egzsl_daemon.app.daemon import Daemon
from egzsl_daemon.errors import UserError
from egzsl_daemon.history.worker import HistoryWorker
from egzsl_daemon.web.access import BROWSER_RULES, Access, is_loopback
from egzsl_daemon.web.api.context import Console
from egzsl_daemon.web.api.routes import console_routes
from egzsl_daemon.web.frame_sampler import FrameSampler
from egzsl_daemon.web.label_producer import LabelProducer
from egzsl_daemon.worker import Worker


def monitoring_routes(daemon: Daemon) -> list[BaseRoute]:
    def verdict(why_not: str | None) -> Response:
        return PlainTextResponse(f"{why_not or 'ok'}\n", 503 if why_not else 200)

    def metrics(_: Request) -> Response:
        text = generate_latest(daemon.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def status(_: Request) -> Response:
        return Response(msgspec.json.encode(daemon.status()), media_type="application/json")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    return [
        Route("/healthz", lambda _: verdict(daemon.why_unhealthy())),
        Route("/readyz", lambda _: verdict(daemon.why_not_ready())),
        Route("/metrics", metrics),
        Route("/api/status", status),
    ]


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another with --http"
        ) from error
    # Connections inherit it. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class WebServer(Worker):
    def __init__(self, daemon: Daemon) -> None:
        super().__init__("web")
        self._socket = listen(*daemon.settings.http)
        bound, port = self._socket.getsockname()[:2]
        self.address = http_address(bound, port)
        sampler = FrameSampler()
        daemon.observers.append(sampler.observe)
        daemon.start(sampler)
        past = HistoryWorker(daemon.settings)
        daemon.start(past)
        console = Console(daemon, sampler, LabelProducer(daemon.settings.kafka), past)
        app = Starlette(routes=monitoring_routes(daemon) + console_routes(console))
        config = uvicorn.Config(
            Access(app, daemon.folder.token, is_loopback(bound)),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            headers=[*BROWSER_RULES.items()],
        )
        self._server = uvicorn.Server(config)

    def step(self) -> None:
        """It answers until the process ends."""
        self._server.run([self._socket])
        raise RuntimeError("the HTTP server has stopped")
