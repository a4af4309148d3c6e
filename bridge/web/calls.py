"""The calls API."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bridge import limits
from bridge.calls.steering import Clear, Command, Hangup, Look, Say, Transfer
from bridge.web import access
from bridge.web.bodies import Json, read_json
from bridge.web.services import services_of

MOST_LISTED = 500


async def list_calls(request: Request) -> Response:
    return Json({"calls": await services_of(request).steering.latest(MOST_LISTED)})


async def inspect(request: Request) -> Response:
    return Json(await services_of(request).steering.steer(request.path_params["sid"], Look()))


def steering_route(kind: type[Command]) -> Route:
    async def steer(request: Request) -> Response:
        command: Command = await read_json(request, kind, limits.JSON_BYTES)
        return Json(
            await services_of(request).steering.steer(request.path_params["sid"], command), 202
        )

    return access.route(f"/v1/calls/{{sid}}/{kind.__name__.lower()}", ["POST"], access.admin, steer)


routes = [
    access.route("/v1/calls", ["GET"], access.admin, list_calls),
    access.route("/v1/calls/{sid}", ["GET"], access.admin, inspect),
    steering_route(Say),
    steering_route(Clear),
    steering_route(Transfer),
    steering_route(Hangup),
]
