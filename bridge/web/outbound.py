"""Placing a call, and Twilio's visits about it."""

import re
from typing import Annotated

import msgspec
import structlog
from msgspec import Meta, Raw, Struct
from starlette.requests import Request
from starlette.responses import Response

from bridge import limits
from bridge.calls.outbound.orders import MaybePlaced, NotPlaced, Order
from bridge.calls.plan import KINDS, Plan
from bridge.errors import InputError
from bridge.twilio import twiml
from bridge.twilio.rest import ANSWER_PATH, STATUS_PATH
from bridge.values import PhoneNumber
from bridge.web import access
from bridge.web.bodies import Invalid, Json, read_json
from bridge.web.services import services_of
from bridge.web.twilio import Xml, connect, fields_of, sole_kind

log = structlog.get_logger()

REFUSALS = {"request": 422, "rate": 429, "carrier": 502}
NEEDS = "To place calls, set TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN and BRIDGE_PUBLIC_URL"

Words = Annotated[str, Meta(pattern=r"\S")]
Url = Annotated[str, Meta(pattern=r"^https?://[^\s/?#]+\S*\Z", max_length=2000)]


class NewCall(Struct, forbid_unknown_fields=True):
    to: PhoneNumber
    caller: PhoneNumber = msgspec.field(name="from")
    say: Words | None = None
    flow: str | None = None
    app: str | None = None
    voice: str | None = None
    variables: Annotated[dict[str, Raw], Meta(max_length=limits.FORM_FIELDS)] = {}
    detect_machine: bool = False
    voicemail: Words | None = None
    result_url: Url | None = None

    def order(self) -> Order:
        kind = sole_kind([kind for kind in KINDS if getattr(self, kind) is not None], "body")
        if self.say and self.variables:
            raise Invalid("Variables are for a flow or an app", ["body", "variables"])
        plan = Plan(
            kind=kind,
            target=getattr(self, kind),
            voice=self.voice,
            caller=self.caller,
            called=self.to,
            direction="outbound",
            values={name: as_written(name, value) for name, value in self.variables.items()},
        )
        return Order(
            plan=plan,
            detect_machine=self.detect_machine,
            voicemail=self.voicemail,
            result_url=self.result_url,
        )


def as_written(name: str, value: Raw) -> str:
    """A number keeps its digits: 19.90 is not 19.9."""
    if re.fullmatch(rb"[-\d.]+|true|false", bytes(value)):
        return bytes(value).decode()
    try:
        return msgspec.json.decode(value, type=str)
    except ValueError:
        raise Invalid("Expected text, a number or a boolean", ["body", "variables", name]) from None


async def place(request: Request) -> Response:
    """A proxy replays a 503, so that is only ever the answer before anything is dialled."""
    dialler = services_of(request).dialler
    order = (await read_json(request, NewCall, limits.JSON_BYTES)).order()
    if dialler.carrier is None:
        return Json({"error": NEEDS}, 501)
    try:
        record, earlier = await dialler.place(order, request.headers.get("idempotency-key"))
    except (NotPlaced, MaybePlaced) as error:
        log.warning("placing a call failed", cause=str(error))
        status = REFUSALS[error.blame] if isinstance(error, NotPlaced) else 504
        return Json({"error": str(error)}, status)
    return Json(record, 200 if earlier else 201, {"Location": f"/v1/calls/{record.sid}"})


async def answer(request: Request) -> Response:
    services = services_of(request)
    order_id, sid = await call_of(request)
    services.switchboard.admit(promised=True)
    answered_by = (await fields_of(request)).get("AnsweredBy") or None
    try:
        if plan := await services.dialler.answered(order_id, sid, answered_by):
            return await connect(request, plan)
    except InputError as error:  # its script, flow, app or voice is gone
        log.error("an answered call can't go on", cause=str(error))
        await services.dialler.ended(sid, "failed")
        return Xml(twiml.apologize())
    await services.dialler.ended(sid, "completed")
    return Xml(twiml.hang_up())


async def status(request: Request) -> Response:
    order_id, sid = await call_of(request)
    reported = (await fields_of(request)).get("CallStatus", "")
    await services_of(request).dialler.reported(order_id, sid, reported)
    return Response(status_code=204)


async def call_of(request: Request) -> tuple[str, str]:
    if not (sid := (await fields_of(request)).get("CallSid")):
        raise Invalid("Field required: CallSid", ["body", "CallSid"], "missing")
    return request.query_params.get("order", ""), sid


routes = [
    access.route("/v1/calls", ["POST"], access.admin, place),
    access.route(ANSWER_PATH, ["POST"], access.twilio, answer),
    access.route(STATUS_PATH, ["POST"], access.twilio, status),
]
