"""Real `bridge serve` processes, each on a loopback port and in a process group of its own."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import AS_ADMIN, AS_CLIENT, eventually

BIN = Path(sys.executable).parent
START_S = 25


class BridgeProcess:
    """Use it in `async with`, which waits until it is ready, unless `wait` is false.

    `environment` is usually `harness.environment(...)`. `options` follow `command`.
    """

    def __init__(self, environment, *options, command=("bridge", "serve"), wait=True):
        self.environment = environment
        self.command = [*command, *map(str, options)]
        self.wait = wait
        self.process = None

    async def __aenter__(self):
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        # Bound but not listening: this keeps the port from other tests while the bridge is down.
        placeholder = self._stack.enter_context(socket.socket())
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        self.port = placeholder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = aiohttp.ClientSession(
            self.url, connector=aiohttp.TCPConnector(limit=0, force_close=True)
        )
        try:
            self.start()
            if self.wait:
                await self.ready()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        await self.http.close()
        self._stack.close()
        print(self._last_words)  # shown if the test fails

    def start(self):
        """Also starts it again, on the same port and with empty logs, after it has exited."""
        own = {"PORT": str(self.port), "TMPDIR": str(self._folder)}
        own["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        with open(self._folder / "out", "w") as out, open(self._folder / "err", "w") as err:
            self.process = subprocess.Popen(
                self.command,
                env=os.environ | own | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self._stack.callback(self._end, self.process)

    async def ready(self):
        await eventually(lambda: "is ready" in self.output or not self.running, START_S)
        assert self.running, self.errors

    async def exited(self, within_s=20):
        await eventually(lambda: not self.running, within_s)
        return self.process.returncode

    def signal(self, number=signal.SIGTERM, *, group=False):
        (os.killpg if group else os.kill)(self.process.pid, number)

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def children(self):
        """Process ids. Linux only."""
        found = set()
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
                if int(parent) == self.process.pid and state != "Z":
                    found.add(int(stat.parent.name))
        return found

    @property
    def output(self):
        return (self._folder / "out").read_text()

    @property
    def errors(self):
        return (self._folder / "err").read_text()

    @property
    def logs(self):
        """Every whole line so far. One that isn't JSON fails the test."""
        return [json.loads(line) for line in self.errors.split("\n")[:-1]]

    def logged(self, event):
        return [line for line in self.logs if line["event"] == event]

    async def status(self, path):
        async with self.http.get(path, headers=AS_ADMIN) as response:
            return response.status

    def vapi(self, text):
        message = {"type": "voice-request", "text": text, "sampleRate": 8000}
        return self.http.post(
            "/v1/tts/integrations/vapi", json={"message": message}, headers=AS_CLIENT
        )

    async def speak(self, text):
        async with self.vapi(text) as response:
            assert response.status == 200, await response.text()
            return await response.read()

    async def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        async with self.http.get("/metrics", headers=AS_ADMIN) as response:
            families = text_string_to_metric_families(await response.text())
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    async def until_metric(self, name, value, within_s=15, **labels):
        async with asyncio.timeout(within_s):
            while await self.metric(name, **labels) != value:
                await asyncio.sleep(0.05)

    def _end(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self._last_words = self.errors[-4000:]
