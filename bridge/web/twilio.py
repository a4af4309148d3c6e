"""Twilio's three visits in a call: the webhook, the stream, and the action after the stream."""

import asyncio
import re
import secrets
from collections.abc import Container, Mapping
from contextlib import nullcontext, suppress

import structlog
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket

from bridge.calls.plan import KINDS, Ending, Kind, Outcome, Plan
from bridge.calls.records import OVER, STATUS
from bridge.errors import BridgeError, InputError
from bridge.store.base import StoreError
from bridge.twilio import twiml, wire
from bridge.twilio.stream import Stream
from bridge.web import access, socket
from bridge.web.bodies import Invalid, read_form
from bridge.web.services import Services, services_of

log = structlog.get_logger()

VOICE_PATH = "/twilio/voice"
STREAM_PATH = "/twilio/stream"
ACTION_PATH = "/twilio/action"
DIALLED_PATH = "/twilio/dialled"
MOST_ASKS = 8
RESTART_S = 6  # of which the process that is stopping takes two


class Xml(Response):
    media_type = "text/xml"


async def voice(request: Request) -> Response:
    services = services_of(request)
    services.switchboard.admit()  # a 503 sends Twilio to its fallback URL
    fields = await fields_of(request)
    plan = plan_from(request.query_params, services)
    plan.sid, plan.caller, plan.called = (
        fields.get(name, "") for name in ("CallSid", "From", "To")
    )
    if fields.get("Direction", "").startswith("outbound"):
        plan.direction = "outbound"
    return await connect(request, plan)


async def stream(websocket: WebSocket) -> None:
    services = services_of(websocket)
    structlog.contextvars.clear_contextvars()
    crowded = services.waiting_sockets.locked()
    if crowded and not is_signed(websocket):  # so strangers can't keep Twilio out
        await websocket.close()
        return
    async with socket.accept(websocket) as accepted:
        line = Stream(accepted)
        try:
            async with nullcontext() if crowded else services.waiting_sockets:
                plan = await admit(websocket, await line.started())
        except BridgeError as error:
            log.warning("a stream was refused", cause=str(error))
            return
        structlog.contextvars.bind_contextvars(call=plan.sid)
        call = await services.switchboard.connect(plan, line)
        reporting = asyncio.create_task(line.report_to(call))
        try:
            await services.switchboard.run(call)
        finally:
            reporting.cancel()
            await asyncio.wait([reporting])


async def action(request: Request) -> Response:
    """The stream has closed: hang up, transfer, or connect another if it broke."""
    services, fields = services_of(request), await fields_of(request)
    sid = fields.get("CallSid", "")
    if fields.get("CallStatus") in OVER:
        await services.dialler.ended(sid, fields["CallStatus"])
        return Xml(twiml.hang_up())
    plan, asks = None, len(request.query_params.get("again", ""))
    try:
        plan = await services.switchboard.next_for(sid)
        if plan and not plan.ending:
            if services.switchboard.handing_over:  # to the process that starts in this one's place
                return ask_again(request, asks, RESTART_S)
            return await connect(request, plan)
    except StoreError:
        # The process that held the call still knows how it ended. Another try may reach that one.
        if asks < MOST_ASKS:
            return ask_again(request, asks, asks // 3)
    except InputError:  # its flow, app or voice is gone
        pass
    return await conclude(request, sid, plan)


async def dialled(request: Request) -> Response:
    """A transfer is over. With no word from us, one that nobody took would just drop the caller."""
    fields = await fields_of(request)
    status = fields.get("DialCallStatus", "")
    if status not in ("busy", "no-answer", "failed"):
        return Xml(twiml.hang_up())
    log.warning("nobody took a transfer", status=status)
    with suppress(StoreError):
        await services_of(request).switchboard.records.note(
            fields.get("CallSid", ""), "error", f"Nobody took the transfer: {status}"
        )
    return Xml(twiml.apologize(twiml.NOBODY))


def ask_again(request: Request, asks: int, wait_s: int) -> Response:
    url = f"{access.public_origin(request)}{ACTION_PATH}?again={'1' * (asks + 1)}"
    return Xml(twiml.ask_again(url, wait_s=wait_s))


async def conclude(request: Request, sid: str, plan: Plan | None) -> Response:
    services = services_of(request)
    outcome, number = (plan and plan.ending) or Ending(Outcome.FAILED)
    if outcome is Outcome.FAILED or (plan and plan.direction == "outbound"):
        await services.dialler.ended(sid, STATUS[outcome])  # any other was closed with its stream
    if outcome is Outcome.HANGUP:
        return Xml(twiml.hang_up())
    if plan and not number:
        number = services.switchboard.drivers[plan.kind].fallback_number(plan)
    if number:
        return Xml(twiml.dial(number, access.public_origin(request) + DIALLED_PATH))
    return Xml(twiml.apologize())


async def connect(request: Request, plan: Plan) -> Response:
    origin = access.public_origin(request)
    ticket = await services_of(request).switchboard.expect(plan)
    wait_s = 1 if plan.rescues > 1 else 0  # whatever keeps breaking it gets a moment to pass
    return Xml(twiml.connect(stream_url(origin), origin + ACTION_PATH, ticket, wait_s=wait_s))


def is_signed(websocket: WebSocket) -> bool:
    return services_of(websocket).signatures.covers_handshake(
        websocket.headers.get("x-twilio-signature"), stream_url(access.public_origin(websocket))
    )


async def admit(websocket: WebSocket, start: wire.Start) -> Plan:
    services = services_of(websocket)
    switchboard = services.switchboard
    if ticket := start.custom_parameters.get("ticket"):
        if (plan := await switchboard.handoffs.redeem(ticket, start.call_sid)) is None:
            raise InputError("The ticket is unknown, used, expired or another call's")
    elif is_signed(websocket):
        plan = plan_from(start.custom_parameters, services)
        plan.sid = start.call_sid
    else:
        raise InputError("The stream has neither a ticket nor a signed handshake")
    switchboard.admit(promised=bool(ticket))
    switchboard.drivers[plan.kind].check(plan)
    return plan


def plan_from(given: Mapping[str, str], services: Services) -> Plan:
    kind = sole_kind(given, "query")
    plan = Plan(kind=kind, target=given[kind], voice=given.get("voice") or None)
    plan.run = secrets.token_hex(8)
    if plan.kind == "app":
        plan.values = {name: value for name, value in given.items() if name not in ("app", "voice")}
    elif plan.kind == "flow" and (flow := services.flows.get(plan.target)):
        plan.values = {name: given[name] for name in flow.variables if name in given}
    return plan


def sole_kind(given: Container[str], place: str) -> Kind:
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        raise Invalid("Give exactly one of say, flow and app", [place])
    return kinds[0]


async def fields_of(request: Request) -> Mapping[str, str]:
    fields = await read_form(request) if request.method == "POST" else request.query_params
    if sid := fields.get("CallSid"):
        if not re.match(wire.SID, sid):
            raise Invalid("CallSid is malformed", ["body", "CallSid"])
        structlog.contextvars.bind_contextvars(call=sid)
    return fields


def stream_url(origin: str) -> str:
    return origin.replace("http", "ws", 1) + STREAM_PATH


routes = [
    access.route(VOICE_PATH, ["GET", "POST"], access.twilio, voice),
    access.route(ACTION_PATH, ["GET", "POST"], access.twilio, action),
    access.route(DIALLED_PATH, ["POST"], access.twilio, dialled),
    WebSocketRoute(STREAM_PATH, stream),
    WebSocketRoute(f"{STREAM_PATH}/", stream),
]
