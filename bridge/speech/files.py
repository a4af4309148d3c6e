"""Audio files on disk."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bridge.audio.formats import Encoding
from bridge.errors import SetupError
from bridge.speech.encoding import Output

# Asterisk's headerless files, whose extension is all that tells their rate.
HEADERLESS = {
    "ulaw": Output("raw", 8_000, Encoding.MULAW),
    "alaw": Output("raw", 8_000, Encoding.ALAW),
    "sln": Output("raw", 8_000),
    "sln16": Output("raw", 16_000),
}


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and otherwise leaves no trace."""
    # Not from `tempfile`, whose files a phone system running as another user couldn't read.
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise SetupError(f"Can't write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
