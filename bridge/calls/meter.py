from bridge import limits
from bridge.tasks import now


class Meter:
    """Counts a peer's messages against the rate limit. It reads the clock only now and then."""

    def __init__(self) -> None:
        self.count = 0
        self._allowed = limits.MESSAGE_BURST
        self._since = now()

    def allows_another(self) -> bool:
        self.count += 1
        if self.count > self._allowed:
            earned = int((now() - self._since) * limits.MESSAGES_PER_S)
            self._allowed += min(earned, limits.MESSAGE_BURST)
            self._since += earned / limits.MESSAGES_PER_S
        return self.count <= self._allowed
