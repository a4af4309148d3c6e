import asyncio
import secrets
from contextlib import aclosing, suppress

from bridge import limits
from bridge.calls.app import messages
from bridge.calls.app.floor import Floor
from bridge.calls.app.languages import choose_voice
from bridge.calls.app.link import AppError, Link
from bridge.calls.app.patience import Patience
from bridge.calls.app.recordings import Recordings
from bridge.calls.app.turns import Reply
from bridge.calls.call import Call
from bridge.calls.plan import Ending, Outcome
from bridge.errors import InputError
from bridge.speech.voices import Voices
from bridge.tasks import Tasks

GREETING_S = 10
MOST_UNFINISHED = 16


class Conversation:
    """One stream of a call, as an app drives it."""

    def __init__(self, call: Call, link: Link, voices: Voices, recordings: Recordings) -> None:
        self._call = call
        self._link = link
        self._voices = voices
        self._first_voice = call.voice
        self._floor = Floor(call, recordings, link.send)
        self._resumed = call.plan.streams > 1  # the app then has no reason to speak first
        self._patience = Patience(self._floor, limits.SILENT_APP_S if self._resumed else GREETING_S)
        self._reply: Reply | None = None  # the latest
        self._unfinished: dict[str, Reply] = {}  # by id, those whose `last` has not come

    async def run(self) -> Ending:
        self._link.send(self._setup())
        async with aclosing(self._floor), aclosing(Tasks()) as tasks:
            tasks.spawn(self._pass_on_keys())
            try:
                ending = await self._obey()
                # If the stream breaks now, a transfer is still made. Last words get another chance.
                self._call.decided = ending if ending.number else None
                tasks.spawn(self._refuse_more())
            except AppError:
                if self._reply:
                    self._reply.break_off()
                self._floor.preempt()  # a filler must not put off the apology
                await self._floor.finish()
                raise
            finally:
                self._call.line.listen(None)
                self._end_reply()
            await self._floor.finish()
        return ending

    def _setup(self) -> messages.Setup:
        plan = self._call.plan
        return messages.Setup(
            session_id=secrets.token_hex(16),
            call_sid=plan.sid,
            caller=plan.caller,
            called=plan.called,
            direction=plan.direction,
            custom_parameters=plan.values,
            resumed=self._resumed,
        )

    async def _pass_on_keys(self) -> None:
        """They may be a PIN, so they go nowhere else."""
        while key := await self._call.keypad.key(None):
            self._floor.on_key()
            self._link.send(messages.Dtmf(key))

    async def _obey(self) -> Ending:
        while True:
            data = await self._receive()
            try:
                if ending := self._apply(messages.decode(data)):
                    return ending
            except InputError as error:
                self._link.send(messages.Error(str(error)))
            else:  # garbage is no sign of life
                self._patience.on_message()

    async def _receive(self) -> bytes | str:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._patience.deadline()):
                    return await self._link.receive()

    async def _refuse_more(self) -> None:
        with suppress(AppError):  # after `end`, the app is free to go
            while True:
                await self._link.receive()
                self._link.send(messages.Error("The call is ending"))

    def _apply(self, message: messages.Instruction) -> Ending | None:
        call = self._call
        match message:
            case messages.Text():
                self._write(message)
            case messages.Play():
                self._end_reply()
                self._floor.play(message)
            case messages.Clear():
                self._floor.clear()
                self._end_reply()
            case messages.Language(tts_language=str(wanted)):
                call.voice = call.plan.voice = self._voice_for(wanted)
                call.changed()
            case messages.Listen(enabled=enabled):
                call.line.listen(self._pass_on_audio if enabled else None)
            case messages.SendDigits():
                raise InputError("sendDigits is not supported: a media stream can't send keys")
            case messages.End():
                if message.handoff_data is not None:
                    call.record.values["handoffData"] = message.handoff_data
                if isinstance(message, messages.Transfer):
                    return Ending(Outcome.TRANSFER, message.to)
                return Ending(Outcome.HANGUP)
        return None

    def _write(self, text: messages.Text) -> None:
        reply = self._unfinished.get(text.id) if text.id else None
        if not (reply and reply.cut_off):  # else its id shows the token to be stale, however late
            reply = self._reply if self._reply and self._reply.takes(text) else self._begin(text)
        if reply:
            try:
                reply.write(text.token)
            finally:
                if text.last:
                    reply.end()
                    self._unfinished.pop(reply.cue.id or "", None)

    def _begin(self, text: messages.Text) -> Reply | None:
        if not text.token:
            return None
        self._end_reply()
        reply = self._reply = Reply(
            text, self._voice_for(text.lang) if text.lang else self._call.voice
        )
        if text.id:
            self._unfinished[text.id] = reply
            if len(self._unfinished) > MOST_UNFINISHED:
                del self._unfinished[next(iter(self._unfinished))]
        try:
            self._floor.say(reply)
        except InputError as error:
            self._link.send(messages.Error(str(error)))  # once; its tokens are then dropped
        return reply

    def _end_reply(self) -> None:
        if self._reply:
            self._reply.end()

    def _pass_on_audio(self, audio: bytes) -> None:
        self._patience.on_caller_audio(audio)
        self._link.send(messages.Audio(audio))

    def _voice_for(self, wanted: str) -> str | None:
        return choose_voice(self._voices, wanted, [self._call.voice, self._first_voice])
