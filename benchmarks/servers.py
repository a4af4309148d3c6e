"""The servers under test, each started afresh with an engine of its own."""

import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import processes
from benchmarks.engine import DIRECT_KEY, SERVER_KEY
from benchmarks.processes import LOAD_CORE, ROOT, SERVER_CORE, Process, command_on, spawn
from benchmarks.texts import Texts

BRIDGE = Path(sys.executable).with_name("bridge")
PEER_PYTHON = ROOT / ".venv-bench/bin/python"
PEER_LOCK = ROOT / "requirements/bench.txt"
TOKEN = "benchmark-on-loopback"
AUTHORIZED = {"authorization": f"Bearer {TOKEN}"}
SETTINGS = {
    "KOVA_API_KEY": SERVER_KEY,
    "TWILIO_AUTH_TOKEN": TOKEN,
    "BRIDGE_TOKEN": f"{TOKEN}-speech",
    "BRIDGE_ADMIN_TOKEN": TOKEN,
    "BRIDGE_DATA_DIR": "data",
    "BRIDGE_MAX_CALLS": "5000",
}


@dataclass(frozen=True)
class Program:
    command: tuple[object, ...]
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_bridge(self) -> bool:
        return self.command[0] == BRIDGE


PROGRAMS = {
    "bridge": Program((BRIDGE, "serve")),
    "pipecat-20": Program((PEER_PYTHON, "-m", "benchmarks.pipecat_server", 20)),
    "pipecat-40": Program((PEER_PYTHON, "-m", "benchmarks.pipecat_server", 40)),
    "bridge-no-cache": Program((BRIDGE, "serve"), {"BRIDGE_CACHE_MB": "1"}),
}


@dataclass
class Metrics:
    samples: list

    def total(self, name: str, **labels: str) -> float:
        return sum(
            sample.value
            for sample in self.samples
            if sample.name == f"bridge_{name}" and labels.items() <= sample.labels.items()
        )


@dataclass
class Server:
    program: Program
    url: str
    process: Process
    engine_url: str
    engine: Process
    ready_s: float
    folder: Path
    http: aiohttp.ClientSession
    texts: Texts = field(default_factory=Texts)

    async def time_command(self, *arguments: str) -> float:
        """Run `bridge` on the server's core, with a Kova key of its own."""
        settings = {
            "KOVA_API_KEY": DIRECT_KEY,
            "KOVA_BASE_URL": self.engine_url,
            "BRIDGE_DATA_DIR": "command-data",
        }
        command = command_on(SERVER_CORE, [BRIDGE, *arguments])
        return await processes.run(command, self.folder, settings)

    async def metrics(self) -> Metrics:
        if not self.program.is_bridge:
            return Metrics([])
        async with self.http.get(f"{self.url}/metrics", headers=AUTHORIZED) as response:
            response.raise_for_status()
            families = text_string_to_metric_families(await response.text())
        return Metrics([sample for family in families for sample in family.samples])


@asynccontextmanager
async def serving(
    name: str,
    wrap: str = "",
    settings: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
) -> AsyncIterator[Server]:
    """`files` are put in the server's working folder."""
    program = PROGRAMS[name]
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        folder = Path(temporary)
        for path, content in (files or {}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(content)
        engine_port = processes.free_port()
        engine_url = f"http://127.0.0.1:{engine_port}"
        engine_command = [sys.executable, "-m", "benchmarks.engine", engine_port]
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
            spawn(command_on(LOAD_CORE, engine_command), folder, {}) as engine,
        ):
            await engine.until_answering(http, f"{engine_url}/stats")
            port = processes.free_port()
            url = f"http://127.0.0.1:{port}"
            given = {"PORT": str(port), "KOVA_BASE_URL": engine_url}
            given |= {**SETTINGS, **program.settings, **(settings or {})}
            began = time.monotonic()
            async with spawn(
                command_on(SERVER_CORE, program.command), folder, given, wrap
            ) as child:
                await child.until_answering(http, f"{url}/readyz")
                ready_s = time.monotonic() - began
                await child.until_idle()
                yield Server(program, url, child, engine_url, engine, ready_s, folder, http)


async def install_peer() -> None:
    uv = str(Path(sys.executable).with_name("uv"))
    venv = PEER_PYTHON.parent.parent
    with tempfile.TemporaryDirectory() as folder:
        if not PEER_PYTHON.exists():
            await processes.run([uv, "venv", "-p", sys.executable, str(venv)], Path(folder), {})
        sync = [uv, "pip", "sync", "--compile-bytecode", "-p", str(venv), str(PEER_LOCK)]
        await processes.run(sync, Path(folder), {})
