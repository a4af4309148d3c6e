"""The embedded voice. Each model runs in a child process, where it can't disturb playout."""

from bridge.engines.piper.engine import Piper
from bridge.engines.piper.files import download

__all__ = ["Piper", "download"]
