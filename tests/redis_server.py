"""A real `redis-server` on a free loopback port, which a test can stop, freeze and restart."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time

import pytest


class RedisServer:
    """Use it in a `with` block. It comes back empty after `stop()`, unless `persistent`."""

    def __init__(self, *options, persistent=False):
        self.binary = shutil.which("redis-server") or shutil.which("valkey-server")
        if not self.binary:
            refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            refuse("redis-server is not installed")
        self.options = ["--save", "", "--appendonly", "yes" if persistent else "no", *options]

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        # Bound but not listening: this keeps the port from other tests while the server is down.
        self.placeholder = socket.socket()
        self.placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.placeholder.bind(("127.0.0.1", 0))
        self.port = self.placeholder.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.placeholder.close()
        self.folder.cleanup()

    def start(self):
        self.process = subprocess.Popen(
            [self.binary, "--bind", "127.0.0.1", "--port", str(self.port), *self.options],
            cwd=self.folder.name,
            stdout=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                pytest.fail("redis-server did not start")
            time.sleep(0.005)

    def stop(self):
        self.thaw()
        self.process.terminate()
        self.process.wait(20)

    def kill(self):
        """Unlike `stop`, it gives a frozen server no moment in which to answer."""
        self.process.kill()
        self.process.wait()

    def freeze(self):
        """Keep every connection open, and answer nothing."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def answers(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=1) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False
