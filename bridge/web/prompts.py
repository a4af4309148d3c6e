"""Published prompts, for TwiML's `<Play>`."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bridge.speech.links import PATH, Links
from bridge.web import access
from bridge.web.services import services_of


async def prompt(request: Request) -> Response:
    name = request.path_params["name"]
    if (wav := await Links(services_of(request).store).get(name)) is None:
        raise HTTPException(404, "No prompt has this link")
    headers = {"etag": f'"{name}"', "cache-control": "public, max-age=31536000, immutable"}
    held = request.headers.get("if-none-match", "")
    if held == "*" or headers["etag"] in held:
        return Response(status_code=304, headers=headers)
    return Response(wav, headers=headers, media_type="audio/wav")


routes = [access.route(PATH, ["GET", "HEAD"], access.anyone, prompt)]
