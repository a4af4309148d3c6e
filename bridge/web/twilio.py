"""Twilio's three visits in a call: the webhook, the stream, and the action after the stream."""

import asyncio
import re
from collections.abc import Mapping

import structlog
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket

from bridge.calls.plan import KINDS, Outcome, Plan
from bridge.calls.records import OVER
from bridge.calls.switchboard import STATUS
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
MOST_ASKS = 8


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
    if services.waiting_sockets.locked():
        await websocket.close()
        return
    async with socket.accept(websocket) as accepted:
        line = Stream(accepted)
        try:
            async with services.waiting_sockets:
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
    switchboard, dialler = services_of(request).switchboard, services_of(request).dialler
    fields = await fields_of(request)
    sid = fields.get("CallSid", "")
    if fields.get("CallStatus") in OVER:
        await dialler.ended(sid, fields["CallStatus"])
        return Xml(twiml.hang_up())
    try:
        plan = await switchboard.next_for(sid)
        if plan and not plan.ending:
            return await connect(request, plan)
    except StoreError:
        # The process that held the call still knows how it ended. Another try may reach that one.
        asks = len(request.query_params.get("again", ""))
        if asks < MOST_ASKS:
            url = f"{access.public_origin(request)}{ACTION_PATH}?again={'1' * (asks + 1)}"
            return Xml(twiml.ask_again(url, wait_s=asks // 3))
        plan = None
    except InputError:  # its flow, app or voice is gone
        plan = None

    outcome = plan.ending.outcome if plan and plan.ending else Outcome.FAILED
    if outcome is Outcome.FAILED or (plan and plan.direction == "outbound"):
        await dialler.ended(sid, STATUS[outcome])  # any other record was closed with its stream
    if outcome is Outcome.HANGUP:
        return Xml(twiml.hang_up())
    number = (
        plan
        and plan.ending
        and (plan.ending.number or switchboard.drivers[plan.kind].fallback_number(plan))
    )
    return Xml(twiml.dial(number) if number else twiml.apologize())


async def connect(request: Request, plan: Plan) -> Response:
    origin = access.public_origin(request)
    ticket = await services_of(request).switchboard.expect(plan)
    wait_s = 1 if plan.rescues > 1 else 0  # whatever keeps breaking it gets a moment to pass
    return Xml(twiml.connect(stream_url(origin), origin + ACTION_PATH, ticket, wait_s=wait_s))


async def admit(websocket: WebSocket, start: wire.Start) -> Plan:
    services = services_of(websocket)
    switchboard = services.switchboard
    if ticket := start.custom_parameters.get("ticket"):
        if (plan := await switchboard.handoffs.redeem(ticket, start.call_sid)) is None:
            raise InputError("The ticket is unknown, used, expired or another call's")
    else:
        signature = websocket.headers.get("x-twilio-signature")
        if not services.signatures.covers_handshake(
            signature, stream_url(access.public_origin(websocket))
        ):
            raise InputError("The stream has neither a ticket nor a signed handshake")
        plan = plan_from(start.custom_parameters, services)
        plan.sid = start.call_sid
    switchboard.admit(promised=bool(ticket))
    switchboard.drivers[plan.kind].check(plan)
    return plan


def plan_from(given: Mapping[str, str], services: Services) -> Plan:
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        raise Invalid("Give exactly one of say, flow and app", ["query"])
    plan = Plan(kind=kinds[0], target=given[kinds[0]], voice=given.get("voice") or None)
    if plan.kind == "app":
        plan.values = {name: value for name, value in given.items() if name not in ("app", "voice")}
    elif plan.kind == "flow" and (flow := services.flows.get(plan.target)):
        plan.values = {name: given[name] for name in flow.variables if name in given}
    return plan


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
    WebSocketRoute(STREAM_PATH, stream),
    WebSocketRoute(f"{STREAM_PATH}/", stream),
]
