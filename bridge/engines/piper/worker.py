"""What the child process does: load one voice, then say what it is told to."""

import json
import logging
import os
import queue
import sys
import threading
from typing import NoReturn

from bridge.audio.convert import convert
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.engines.piper.files import download
from bridge.engines.piper.wire import REPLY, Order
from bridge.errors import SetupError


class Model:
    def __init__(self, name: str) -> None:
        model_path, config_path = download(name)

        import onnxruntime
        from piper import PiperConfig, PiperVoice

        onnxruntime.disable_telemetry_events()
        # One thread never spins, and can't use up a container's CPU quota in a burst.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            session = onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"])
            config = PiperConfig.from_dict(json.loads(config_path.read_bytes()))
            self._voice = PiperVoice(session=session, config=config)
            self.say(Order("The first words are the slowest.", 1, PHONE))
        except Exception as error:
            raise SetupError(f"Can't load the Piper voice at {model_path}: {error}") from None

    def say(self, order: Order) -> bytes:
        from piper import SynthesisConfig

        config = self._voice.config
        # Scaling each clause to its own peak would make the loudness jump within a sentence.
        style = SynthesisConfig(
            length_scale=config.length_scale / order.speed, normalize_audio=False
        )
        chunks = self._voice.synthesize(plain(order.text), style)
        pcm = b"".join(chunk.audio_int16_bytes for chunk in chunks)
        return convert(pcm, Format(Encoding.PCM, config.sample_rate), order.format)


def plain(text: str) -> str:
    """Piper takes `[[ ]]` for phonemes, and espeak takes control characters for commands."""
    return "".join(c if c.isprintable() else " " for c in text).replace("[", "[ ")


def main() -> NoReturn:
    logging.disable()  # Piper's log quotes the text
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)  # a library's print must not land among the replies
    orders: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=listen, args=(orders,), daemon=True).start()

    def reply(worked: bool, body: bytes) -> None:
        replies.write(REPLY.pack(worked, len(body)) + body)
        replies.flush()

    try:
        model = Model(sys.argv[1])
    except (SetupError, ImportError) as error:
        reply(False, str(error).encode())
        os._exit(1)
    os.dup2(nowhere, 2)  # the progress bar is done, and from here on there is text to keep private
    reply(True, b"")
    while True:
        try:
            reply(True, model.say(Order.decode(orders.get())))
        except Exception as error:
            reply(False, f"Piper failed with {type(error).__name__}".encode())


def listen(orders: queue.Queue[bytes]) -> None:
    """The pipe closes however the parent ends. A thread notices that even during a download."""
    for line in sys.stdin.buffer:
        orders.put(line)
    os._exit(0)
