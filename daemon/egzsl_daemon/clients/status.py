"""Asks a running daemon for its status, or for its answer to a photo."""

from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode

import msgspec

from egzsl_daemon.addresses import reachable
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.messages.outputs import Prediction
from egzsl_daemon.monitoring.status import Status


@dataclass(frozen=True)
class StatusClient:
    host: str
    port: int
    token: str | None = field(repr=False)
    topic: str | None
    """If given, the daemon has to serve this one."""

    def fetch(self) -> Status:
        status = self._ask(Status, "/api/status")
        if self.topic not in (None, status.topic):
            raise UserError(f"the daemon at {self._where} serves {status.topic}, not {self.topic}")
        return status

    def classify(self, photo: bytes, camera: str | None) -> Prediction:
        """Raises BadInputError if the photo is at fault."""
        query = urlencode({"camera": camera} if camera else {})
        return self._ask(Prediction, f"/api/classify?{query}", photo)

    @property
    def _where(self) -> str:
        return f"{reachable(self.host)}:{self.port}"

    def _ask[Answer](self, shape: type[Answer], path: str, body: bytes | None = None) -> Answer:
        where = self._where
        method, timeout = ("GET", 10) if body is None else ("POST", 120)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            with closing(HTTPConnection(reachable(self.host), self.port, timeout)) as connection:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                answer = response.read()
            if response.status == 401:
                raise UserError(
                    f"the daemon at {where} needs its token; "
                    "give --token, or a --state-dir that you may read"
                )
            if body is not None and response.status != 200:
                why = answer[:500].decode(errors="replace").strip()
                if response.status == 400:
                    raise BadInputError(why)
                raise UserError(f"the daemon at {where} cannot answer: {why}")
            return msgspec.json.decode(answer, type=shape)
        except OSError as error:
            raise UserError(
                f"no daemon answers at {where} ({error.strerror or error}); "
                "start one with `egzsl-daemon run`, or give its --http"
            ) from error
        except (HTTPException, ValueError) as error:
            raise UserError(f"what answers at {where} is not egzsl-daemon") from error
