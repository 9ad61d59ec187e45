"""What is wrong with a camera, in words that never quote its address."""

import errno

import av

TIMEOUT_SECONDS = 10.0
NO_ANSWER = "it does not answer"
CONNECTION_LOST = "the connection was lost"

_STATUSES: dict[type[av.FFmpegError], int] = {
    av.HTTPUnauthorizedError: 401,
    av.HTTPForbiddenError: 403,
    av.HTTPNotFoundError: 404,
    av.HTTPOtherClientError: 499,
    av.HTTPServerError: 500,
}


class CameraError(Exception):
    """A connection failed or ended. The next may work."""


class UnreachableError(CameraError):
    """Nothing listens there, so no other way of asking would help."""


class TransportError(CameraError):
    """It offers RTSP over only the other of TCP and UDP."""


class RefusedError(CameraError):
    """The address or the login is wrong, unless the camera is still starting."""


class LoginError(RefusedError):
    """Cameras lock an account that fails too often, so this is tried again only rarely."""


def refusal(status: int) -> CameraError:
    """RTSP's answers are numbered as HTTP's."""
    match status:
        case 401:
            return LoginError("it refuses the user name or password (401)")
        case 403:
            return LoginError("it does not let this user watch (403)")
        case 404:
            return RefusedError("it has no stream at that path (404)")
    if status < 500:
        return RefusedError("it refuses the request (4XX); it may have too many viewers")
    return CameraError("it is busy or has failed (5XX)")


def explained(error: av.FFmpegError) -> CameraError:
    """The error's own text would quote the password."""
    if status := _STATUSES.get(type(error)):
        return refusal(status)
    match error:
        case av.HTTPClientError() | av.ProtocolNotFoundError():
            return RefusedError(error.strerror)
        case TimeoutError():
            return UnreachableError(NO_ANSWER)
        case av.InvalidDataError():
            return CameraError("what it sends is not video or a picture")
        case av.EOFError():
            return CameraError("it closed the connection")
    if error.errno in (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH):
        return UnreachableError(error.strerror)
    if error.errno == errno.EPROTONOSUPPORT:
        return TransportError("it does not offer this transport (461)")
    if error.errno == errno.EIO:
        return CameraError(CONNECTION_LOST)
    return CameraError(error.strerror or "unknown error")
