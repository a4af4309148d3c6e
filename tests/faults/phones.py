"""What goes wrong with a phone. Each fault strikes a call that has begun to play."""

import asyncio

from bridge import limits
from bridge.twilio.phone import Handset
from bridge.twilio.phone.ear import PAYLOAD_BYTES, Ear
from tests.harness import eventually


class Forgiving(Ear):
    """Counts gaps but leaves them out of the audio, so that a late word is not a lost one."""

    def _play(self, payload, now):
        audio = self._recording.audio
        before = len(audio)
        super()._play(payload, now)
        del audio[before:-PAYLOAD_BYTES]


class Listening(Handset):
    def __init__(self, socket, recording, buffer_s):
        super().__init__(socket, recording, buffer_s)
        self.ear = Forgiving(self._stream_sid, recording, buffer_s, self.ear.silent_since)


class Muddled(Listening):
    async def greet(self, parameters):
        await self.send("mark", name="1")
        await self.send("dtmf", track="inbound_track", digit="5")
        await self.send("media", track="inbound", payload="")
        await super().greet(parameters)


async def resets(line):
    handset = line.handset
    await line.reset()
    await eventually(lambda: line.handset is not handset)


async def goes_half_dead(line):
    """Nothing passes either way until the bridge gives the stream up."""
    handset = line.handset
    handset.sends_audio = handset.echoes_marks = handset.reads = False
    await eventually(
        lambda: not handset.socket.get_extra_info("socket"), 2 * limits.SILENT_PHONE_S + 10
    )
    await resets(line)


async def stops_reading(line):
    handset = line.handset
    handset.reads = False
    await asyncio.sleep(0.7)
    handset.reads = True


async def floods(line):
    handset = line.handset
    for _ in range(2 * limits.MESSAGE_BURST):
        await handset.send_text('{"event":"mark","mark":{"name":"x"}}')
    await eventually(lambda: line.handset is not handset)


async def withholds_marks(line):
    line.handset.echoes_marks = False


async def speaks_out_of_order(line):
    """A second `start`, marks that were never sent, and what is no message at all."""
    handset = line.handset
    await Handset.greet(handset, {"say": "Something else."})
    for name in ("999", "0", "-1", ""):
        await handset.send("mark", name=name)
    for text in ("", "[]", "{", '{"event":"mark"}', '{"event":"dtmf","dtmf":7}'):
        await handset.send_text(text)


BREAKING = (resets, goes_half_dead, floods)  # the call goes on over another stream
FAULTS = (*BREAKING, stops_reading, withholds_marks, speaks_out_of_order)
