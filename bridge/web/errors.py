"""Errors as HTTP answers, in the shapes that Kova's clients expect."""

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from bridge.calls.steering import NoSuchCall, NotLive
from bridge.engines.base import UnknownVoice
from bridge.errors import BridgeError, InputError
from bridge.web.bodies import Invalid, Json

log = structlog.get_logger()


async def explain(request: Request, error: Exception) -> Response:
    match error:
        case UnknownVoice():
            return Json(
                {
                    "error": "unknown_voice",
                    "message": str(error),
                    "voice": error.voice,
                    "valid_voices": error.valid,
                },
                422,
            )
        case InputError():
            bad = error if isinstance(error, Invalid) else Invalid(str(error), ["body"])
            detail = {"type": bad.kind, "loc": bad.place, "msg": str(bad), "input": bad.given}
            return Json({"detail": [detail]}, 422)
        case HTTPException(status_code=401):
            return Json({"error": error.detail}, 401)
        case HTTPException():
            return Json({"detail": error.detail}, error.status_code, error.headers)
        case ClientDisconnect():
            return Response(status_code=400)
        case NoSuchCall() | NotLive():
            return Json({"error": str(error)}, 404 if isinstance(error, NoSuchCall) else 409)
    log.warning("a request could not be met", cause=str(error))
    return Json({"error": str(error)}, 503)


HANDLERS = dict.fromkeys((BridgeError, HTTPException, ClientDisconnect), explain)
