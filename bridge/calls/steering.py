"""Inspects and steers a call, on whichever process holds it."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
from msgspec import Struct

from bridge.calls.call import Call
from bridge.calls.plan import Ending, Outcome
from bridge.calls.records import IN_PROGRESS, Record, Summary
from bridge.calls.switchboard import Moved, Switchboard
from bridge.errors import BridgeError, InputError
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed
from bridge.values import PhoneNumber

REPLY_S = 2.0


class NoSuchCall(BridgeError):
    def __init__(self) -> None:
        super().__init__("There is no such call")


class NotLive(BridgeError):
    def __init__(self) -> None:
        super().__init__("The call is not in progress")


class Tagged(Struct, tag=str.lower, forbid_unknown_fields=True):
    pass


class Look(Tagged):
    def apply(self, call: Call) -> None:
        pass


class Say(Tagged):
    text: str
    voice: str | None = None
    interruptible: bool = True

    def apply(self, call: Call) -> None:
        call.say(self.text, voice=self.voice, interruptible=self.interruptible)


class Clear(Tagged):
    def apply(self, call: Call) -> None:
        call.clear()


class Transfer(Tagged):
    to: PhoneNumber

    def apply(self, call: Call) -> None:
        call.finish(Ending(Outcome.TRANSFER, self.to))


class Hangup(Tagged):
    def apply(self, call: Call) -> None:
        call.finish(Ending(Outcome.HANGUP))


Command = Look | Say | Clear | Transfer | Hangup


class Ask(Struct, tag=True):
    id: str
    reply_to: str
    sid: str
    command: Command


class Reply(Struct, tag=True):
    id: str
    record: Record | None = None
    error: str | None = None


class Ping(Struct, tag=True):
    """Needs no answer: the store says whether anyone was listening."""


PING = msgspec.json.encode(Ping())


class Steering:
    def __init__(self, switchboard: Switchboard, store: Sealed) -> None:
        self._switchboard = switchboard
        self._store = store
        self._awaited: dict[str, asyncio.Future[Reply]] = {}

    async def steer(self, sid: str, command: Command) -> Record:
        if sid in self._switchboard.live:
            return self._apply(sid, command)
        if (stored := await self._switchboard.records.load(sid)) is None:
            raise NoSuchCall
        if stored.instance and (fuller := await self._ask(stored.instance, sid, command)):
            # With the words that are kept only in memory.
            stored.timeline[: len(fuller.timeline)] = fuller.timeline
            return fuller if stored.status == IN_PROGRESS else stored
        if not isinstance(command, Look):
            raise NotLive
        if stored.status == IN_PROGRESS:  # its process is gone
            stored.status = "interrupted"
        return stored

    async def latest(self, count: int) -> list[Summary]:
        calls = await self._switchboard.records.latest(count)
        live = [call for call in calls if call.status == IN_PROGRESS]
        holders = {call.instance for call in live if call.instance}
        gone = {each for each in holders if not await self._store.publish(each, PING)}
        for call in live:
            if call.instance in gone:
                call.status = "interrupted"
        return calls

    async def keep_answering(self) -> None:
        async with self._store.subscribe(self._switchboard.instance) as messages:
            async for data in messages:
                match message := msgspec.json.decode(data, type=Ask | Reply | Moved | Ping):
                    case Ask():
                        with suppress(StoreError):  # the asker gives up by itself
                            await self._store.publish(
                                message.reply_to, msgspec.json.encode(self._answer(message))
                            )
                    case Reply() if reply := self._awaited.pop(message.id, None):
                        reply.set_result(message)
                    case Moved():
                        self._switchboard.release(message.sid)

    def _apply(self, sid: str, command: Command) -> Record:
        call = self._switchboard.live[sid]
        if call.ending and isinstance(command, Say | Transfer | Hangup):
            raise NotLive
        command.apply(call)
        return call.snapshot()

    def _answer(self, ask: Ask) -> Reply:
        try:
            if ask.sid in self._switchboard.live:
                return Reply(ask.id, self._apply(ask.sid, ask.command))
        except InputError as error:
            return Reply(ask.id, error=str(error))
        except NotLive:
            return Reply(ask.id)
        return Reply(
            ask.id, self._switchboard.recent.get(ask.sid) if isinstance(ask.command, Look) else None
        )

    async def _ask(self, instance: str, sid: str, command: Command) -> Record | None:
        ask = Ask(secrets.token_hex(8), self._switchboard.instance, sid, command)
        reply = self._awaited[ask.id] = asyncio.Future[Reply]()
        try:
            if await self._store.publish(instance, msgspec.json.encode(ask)):
                await asyncio.wait([reply], timeout=REPLY_S)
        finally:
            self._awaited.pop(ask.id, None)
        if not reply.done():
            return None
        if error := reply.result().error:
            raise InputError(error)
        return reply.result().record
