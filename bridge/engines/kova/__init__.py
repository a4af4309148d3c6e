from bridge.engines.kova.engine import Kova
from bridge.engines.kova.key import SLOTS, Key

__all__ = ["SLOTS", "Key", "Kova"]
