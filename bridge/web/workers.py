"""Several serving processes on one port, and their supervisor, which serves nothing itself."""

import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import structlog
from prometheus_client.multiprocess import mark_process_dead

from bridge.errors import BridgeError, SetupError
from bridge.settings import Settings
from bridge.web.process import STOP_SIGNALS, Process
from bridge.web.services import Services

log = structlog.get_logger()

RETRY_S = 1  # before replacing a worker that could not start


@dataclass
class Worker:
    process: BaseProcess
    banner: str | None = None  # once it is ready
    error: SetupError | None = None


def check_workers(settings: Settings) -> None:
    if not settings.redis_url:
        raise SetupError("--workers needs REDIS_URL, since workers steer each other's calls by it")
    if sys.platform != "linux":
        raise SetupError("--workers needs Linux, which spreads a port's connections evenly")


class Workers:
    """Each worker listens for itself, so the kernel gives no connection to one that is dead."""

    def __init__(
        self,
        settings: Settings,
        host: str,
        port: int,
        banner: Callable[[Services, socket.socket], str],
    ) -> None:
        # Workers drain when `_hold` closes, as it also does if this process is killed.
        lifeline, self._hold = os.pipe()
        self._process = Process(settings, host, port, lifeline)
        self._banner = banner
        self._workers: dict[Connection, Worker] = {}
        self._started = self._stopping = False
        self._error: SetupError | None = None
        self._status = 0

    def run(self, count: int, announce: Callable[[str], None]) -> int:
        """Supervise until all have stopped, and return the exit status."""
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: self._on_signal(number))
        for _ in range(count):
            self._fork()
        while self._workers:
            for reports in wait(self._workers):
                assert isinstance(reports, Connection)
                self._hear(reports)
            banners = [worker.banner for worker in self._workers.values() if worker.banner]
            if len(banners) == count and not (self._started or self._stopping):
                self._started = True
                announce(banners[0])
        if self._error:
            raise self._error
        return self._status

    def _hear(self, reports: Connection) -> None:
        try:
            report = reports.recv()
        except EOFError:
            reports.close()
            self._bury(self._workers.pop(reports))
            return
        if isinstance(report, SetupError):
            self._workers[reports].error = report
        else:
            self._workers[reports].banner = report

    def _bury(self, worker: Worker) -> None:
        worker.process.join()
        pid, status = worker.process.pid, worker.process.exitcode
        mark_process_dead(pid)  # type: ignore[no-untyped-call]
        if self._stopping:
            return
        if not self._started:
            self._error = worker.error or SetupError(f"A worker ended with status {status}")
            self._stop()
            return
        cause = str(worker.error or f"status {status}")
        log.error("a worker ended, and will be replaced", worker=pid, cause=cause)
        if not worker.banner:
            time.sleep(RETRY_S)
        self._fork()

    def _fork(self) -> None:
        # A new worker must not run the supervisor's handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            if not self._stopping:
                reports, reporter = multiprocessing.Pipe(duplex=False)
                process = multiprocessing.get_context("fork").Process(
                    target=self._work, args=[reporter]
                )
                with reporter:
                    process.start()
                self._workers[reports] = Worker(process)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _work(self, reporter: Connection) -> None:
        os.close(self._hold)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        try:
            self._process.run(lambda *ready: reporter.send(self._banner(*ready)))
        except BridgeError as error:
            reporter.send(SetupError(str(error)))

    def _on_signal(self, number: int) -> None:
        if self._stopping:
            self._status = 128 + number
            for worker in self._workers.values():
                worker.process.kill()
        self._stop()

    def _stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            os.close(self._hold)
