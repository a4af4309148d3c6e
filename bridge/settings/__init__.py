from bridge.settings.config import Config
from bridge.settings.variables import EMBEDDED_VOICE, Settings

__all__ = ["EMBEDDED_VOICE", "Config", "Settings"]
