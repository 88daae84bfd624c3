"""The processes that the tests run, all on loopback."""

import os
import re
import socket
import struct
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
BUILT = ROOT / "target/debug"


def run(*command, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def free_port() -> int:
    """The next one is free too, for a broker's controller."""
    while True:
        with socket.socket() as first, socket.socket() as second, suppress(OSError):
            first.bind(("127.0.0.1", 0))
            second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            return first.getsockname()[1]


def wait_until(what: str, condition: Callable):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, ConnectionError):
            if result := condition():
                return result
        time.sleep(0.2)
    raise AssertionError(f"gave up waiting until {what}")


def get(url: str, **parameters) -> httpx.Response:
    return httpx.get(url, params=parameters, trust_env=False, timeout=30)


class Process:
    def __init__(self, log: Path, *command, variables: dict[str, str] | None = None):
        self.log = log
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("REDOTAP_")}
        with log.open("w") as output:
            self.child = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, env=inherited | (variables or {})
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self) -> int:
        self.child.terminate()
        try:
            return self.child.wait(30)
        finally:
            self.child.kill()

    def wait_until(self, what: str, condition: Callable):
        def checked():
            assert self.child.poll() is None, f"it ended while waiting until {what}:\n{self.log.read_text()}"
            return condition()

        return wait_until(what, checked)

    def wait_for_log(self, pattern: str) -> re.Match:
        return self.wait_until(f"it logs {pattern}", lambda: re.search(pattern, self.log.read_text()))


class Oracle(Process):
    """The simulator under its own workload in schema APP, and a folder with the stand-in client library."""

    def __init__(self, folder: Path):
        super().__init__(folder / "oracle.log", BUILT / "redotap-sim", "--port", 0)
        found = self.wait_for_log(r"connect string (127.0.0.1:(\d+)/\w+), user (\S+), password (\S+)\n")
        self.connect, self.port, self.user, self.password = found.groups()
        self.client = folder / "client"
        self.client.mkdir()
        (self.client / "libclntsh.so").symlink_to(BUILT / "deps/libredotap_oci.so")

    def session(self, user: str, password: str | None = None) -> "Session":
        return Session(int(self.port), user, password or self.password)


class Session:
    """Speaks the protocol of tests/sim/src/wire.rs."""

    LOGIN, EXECUTE = b"\1", b"\2"

    def __init__(self, port: int, user: str, password: str):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            self.stream = connection.makefile("rwb")
        self.ask(self.LOGIN + b"".join(sized(text.encode()) for text in (user, password, "ORCL")))

    def execute(self, *statements: str) -> "Session":
        no_timeout = no_binds = bytes(4)
        for statement in statements:
            self.ask(self.EXECUTE + no_timeout + sized(statement.encode()) + no_binds)
        return self

    def ask(self, request: bytes):
        self.stream.write(sized(request))
        self.stream.flush()
        reply = self.stream.read(*struct.unpack("<I", self.stream.read(4)))
        assert reply[:4] == bytes(4), (request, reply[8:].decode())


def sized(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


class Connector(Process):
    def __init__(self, log: Path, arguments: list[str], variables: dict[str, str]):
        self.variables = variables | {"REDOTAP_HTTP_LISTEN": f"127.0.0.1:{free_port()}"}
        self.address = self.variables["REDOTAP_HTTP_LISTEN"]
        self.url = f"http://{self.address}"
        super().__init__(log, BUILT / "redotap", *arguments, variables=self.variables)

    def status(self) -> dict:
        return get(f"{self.url}/status").json()

    def wait_for_state(self, state: str):
        def is_reached():
            status = self.status()
            assert status["state"] in (state, "starting", "standby", "streaming", "retrying"), status["problem"]
            return status["state"] == state

        self.wait_until(f"the state is {state}", is_reached)
        return self

    def command(self, *arguments: str) -> subprocess.CompletedProcess:
        """Another command of redotap's, with the same settings."""
        command = [BUILT / "redotap", *arguments]
        return subprocess.run(command, env=self.variables, capture_output=True, text=True, check=False, timeout=120)
