"""Request bodies, read within limits, and JSON answers."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bridge import limits
from bridge.errors import InputError

T = TypeVar("T")

# JavaScript cuts an emoji in half without noticing. Escaped backslashes and whole pairs match
# first, so that they are passed over.
EMOJI = rb"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"
HALF_EMOJI = re.compile(rb"(\\\\|%b)|\\u[dD][89a-fA-F]\w\w" % EMOJI)
# About a millisecond's work, ending where no escape is cut.
STRETCH = re.compile(rb"(?:[^\\]{1,64}|%b|\\u\w{4}|\\.?){1,2000}+" % EMOJI, re.DOTALL)
QUOTED_CHARS = 500  # of an error, which may quote the request


class Invalid(InputError):
    """Bad input, and where in the request it is."""

    def __init__(
        self, message: str, place: Sequence[str], kind: str = "value_error", given: object = None
    ) -> None:
        super().__init__(message)
        self.place = place
        self.kind = kind
        self.given = given


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


async def read_body(request: Request, limit_bytes: int) -> bytearray:
    too_large = HTTPException(413, f"The body is over the limit of {limit_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_S):
            async for part in request.stream():
                body += part
                if len(body) > limit_bytes:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The body took over {limits.BODY_S} s to arrive") from None
    return body


async def read_form(request: Request) -> ImmutableMultiDict[str, str]:
    """Blank fields are kept, since Twilio signs them too. The body is read only once."""
    if "form" not in request.scope:
        body = await read_body(request, limits.FORM_BYTES)
        if body.count(b"&") >= limits.FORM_FIELDS:
            raise HTTPException(413, f"The form is over the limit of {limits.FORM_FIELDS} fields")
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        request.scope["form"] = ImmutableMultiDict(fields)
    form: ImmutableMultiDict[str, str] = request.scope["form"]
    return form


async def read_json(
    request: Request, shape: type[T], limit_bytes: int = limits.BODY_BYTES, *, strict: bool = True
) -> T:
    """Unless `strict`, "8000" and 8000.0 pass for 8000, and "true" for true."""
    body = await read_body(request, limit_bytes) or b"{}"
    try:
        try:
            return msgspec.json.decode(body, type=shape, strict=strict)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return msgspec.json.decode(await without_half_emoji(body), type=shape, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid_field(str(error)[:QUOTED_CHARS]) from None
    except RecursionError:
        raise Invalid("The JSON is nested too deeply", ["body"], "json_invalid") from None
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}", ["body"], "json_invalid") from None


async def without_half_emoji(body: bytes | bytearray) -> bytearray:
    whole = bytearray()
    for stretch in STRETCH.finditer(body):
        whole += HALF_EMOJI.sub(lambda half: half[1] or b"", stretch[0])
        await asyncio.sleep(0)
    return whole


def invalid_field(message: str) -> Invalid:
    cause, _, path = message.partition(" - at `$")
    place = ["body", *re.findall(r"\w+", path)]
    if field := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        return Invalid("Extra inputs are not permitted", [*place, field[1]], "extra_forbidden")
    if field := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return Invalid(f"Field required: {field[1]}", [*place, field[1]], "missing")
    return Invalid(f"{place[-1]}: {cause}", place)
