"""Run a test on a loop whose clock jumps to the next timer instead of waiting for it."""

import asyncio
import functools
import selectors


class JumpingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting and no timer is set"
        self.now += timeout
        return super().select(0)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = JumpingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


def stall(seconds):
    """Let time pass as if something had blocked the loop."""
    asyncio.get_running_loop().clock.now += seconds


def virtual_time(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.run(test(*args, **kwargs))

    return run
