import math

WINDOW_S = 1.0
KEEPING_UP = 1.15  # times real time; Kova alone on a socket runs at about 2


class Throughput:
    """Learns how many contexts a socket can carry in real time, from how fast audio arrives.

    Kova doesn't say whether stacked contexts share their socket's speed. There is no limit until
    they are seen to fall behind, and it rises again as soon as they are seen to run faster.
    """

    def __init__(self) -> None:
        self.contexts_per_socket = math.inf
        self._reset(-math.inf)

    def _reset(self, now: float) -> None:
        self._since = now
        self._audio_s = self._socket_audio_s = self._waited_s = 0.0

    def observe(self, audio_s: float, waited_s: float, contexts: int, now: float) -> None:
        """A context got `audio_s`, `waited_s` after its last chunk, as one of `contexts`."""
        if contexts == 1 < self.contexts_per_socket:
            return  # a context that is alone says nothing about sharing
        if not self._audio_s:
            self._reset(now - waited_s)
        self._audio_s += audio_s
        self._socket_audio_s += audio_s * contexts
        self._waited_s += waited_s
        if now - self._since < WINDOW_S or not self._waited_s:
            return
        carried = max(1, math.floor(self._socket_audio_s / self._waited_s + 0.2))
        if self._audio_s / self._waited_s < KEEPING_UP:
            self.contexts_per_socket = carried
        else:
            self.contexts_per_socket = max(self.contexts_per_socket, carried)
        self._reset(now)
