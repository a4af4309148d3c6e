"""What an app gives a call to say or play, from its first message until it is over."""

import asyncio
import re
from contextlib import suppress

from bridge.calls.app.messages import Cue, Play, Text
from bridge.calls.playout.utterance import Utterance
from bridge.errors import InputError
from bridge.speech.script import Script, check_length
from bridge.tasks import now

SENTENCE_END_S = 0.3
LAPSE_S = 2.0
ABANDONED_S = 0.3  # longer than between a model's tokens, shorter than it takes to start again
NUMBER_PATIENCE = 3  # speaking half a number would change it
NUMBER_END = re.compile(r"\d[.,:]?\Z")
SENTENCE_END = re.compile(r"""(\D\.|[!?…])["'”»)]*\Z""")  # "$12." may yet become "$12.50"


class Turn:
    def __init__(self, cue: Cue) -> None:
        self.cue = cue
        self.chars = 0
        self.seconds = 0.0  # heard so far
        self.utterance: Utterance | None = None  # the latest, of a recording that loops
        self.over = False
        self.cut_off_at: float | None = None
        self.repeats = False  # another round may follow the latest
        self.ended = False  # the app will add nothing to it

    @property
    def cut_off(self) -> bool:
        return self.cut_off_at is not None

    @property
    def is_music(self) -> bool:
        """It only fills a wait, so nothing is lost if it is not heard out."""
        return isinstance(self.cue, Play) and (self.cue.loop != 1 or self.cue.preemptible)

    def close(self, *, cut_off: bool) -> None:
        self.over, self.cut_off_at = True, now() if cut_off else None

    def end(self) -> None:
        self.ended = True


class Reply(Turn):
    """Text that comes token by token, until `last` or a long pause."""

    def __init__(self, cue: Text, voice: str | None) -> None:
        super().__init__(cue)
        self.voice = voice
        self._script: Script | None = None
        self._held: list[str] = []
        self._tail = ""
        self._latest_char, self._latest_at = "", now()  # of the app's tokens, spoken or dropped
        self._too_long = False
        self._whole = True
        self._timers: list[asyncio.TimerHandle] = []

    def takes(self, text: Text) -> bool:
        return not self.ended and text.id in (None, self.cue.id) and not self._left_for(text.token)

    def begin(self, script: Script) -> None:
        self._script = script
        script.write("".join(self._held))
        self._held.clear()
        if self.ended:
            script.end(whole=self._whole)

    def write(self, token: str) -> None:
        if token:
            self._latest_char, self._latest_at = token[-1], now()
        self._append(token)

    def end(self) -> None:
        super().end()
        self._stop_timers()
        if self._script:
            self._script.end(whole=self._whole)

    def break_off(self) -> None:
        """The app has gone in mid-reply."""
        if not self.ended:
            self._whole = bool(SENTENCE_END.search(self._tail))
            self.end()

    def _left_for(self, token: str) -> bool:
        """Whether `token` starts another reply. Many apps just stop one that is cut off."""
        if self.cut_off_at is None:
            return False
        if now() - self._latest_at >= ABANDONED_S:
            return True
        # A ready answer to a key leaves no pause, but it does not join on: "the" + "You chose".
        return (
            now() - self.cut_off_at < ABANDONED_S
            and (self._latest_char.islower() or self._latest_char in ",.!?")
            and token[:1].isupper()
        )

    def _append(self, token: str) -> None:
        self._stop_timers()
        later = asyncio.get_running_loop().call_later
        in_a_number = NUMBER_END.search((self._tail + token)[-2:])
        self._timers.append(later(LAPSE_S * (NUMBER_PATIENCE if in_a_number else 1), self.end))
        if self.over or self._too_long or not token:
            return
        try:
            check_length(self.chars + len(token))
        except InputError:
            self._too_long = True  # a shorter token might fit, and would be out of place
            raise
        self.chars += len(token)
        self._tail = (self._tail + token)[-8:]
        if self._script:
            self._script.write(token)
        else:
            self._held.append(token)
        if SENTENCE_END.search(self._tail):
            # A stop ends a sentence only once a space follows, which may be the next token's.
            self._timers.append(later(SENTENCE_END_S, self._close_sentence))

    def _close_sentence(self) -> None:
        with suppress(InputError):
            self._append(" ")

    def _stop_timers(self) -> None:
        while self._timers:
            self._timers.pop().cancel()
