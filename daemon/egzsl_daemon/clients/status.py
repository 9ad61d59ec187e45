"""Asks a running daemon for its status."""

from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

import msgspec

from egzsl_daemon.addresses import reachable
from egzsl_daemon.errors import UserError
from egzsl_daemon.monitoring.status import Status


@dataclass(frozen=True)
class StatusClient:
    host: str
    port: int
    token: str | None = field(repr=False)
    topic: str | None
    """If given, the daemon has to serve this one."""

    def fetch(self) -> Status:
        host = reachable(self.host)
        where = f"{host}:{self.port}"
        try:
            connection = HTTPConnection(host, self.port, timeout=10)
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            connection.request("GET", "/api/status", headers=headers)
            response = connection.getresponse()
            if response.status == 401:
                raise UserError(
                    f"the daemon at {where} needs its token; "
                    "give --token, or a --state-dir that you may read"
                )
            status = msgspec.json.decode(response.read(), type=Status)
        except OSError as error:
            raise UserError(
                f"no daemon answers at {where} ({error.strerror or error}); "
                "start one with `egzsl-daemon run`, or give its --http"
            ) from error
        except (HTTPException, ValueError) as error:
            raise UserError(f"what answers at {where} is not egzsl-daemon") from error
        if self.topic not in (None, status.topic):
            raise UserError(f"the daemon at {where} serves {status.topic}, not {self.topic}")
        return status
