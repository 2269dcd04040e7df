"""A connection to the daemon that is made again after a restart.

All that a client does is written once, as coroutines over a Link. Those of a BlockingLink never suspend, so Client runs
them without an event loop. Each operation has its own connections, so threads and forked processes share nothing."""

import asyncio
import contextlib
import json
import os
import re
import socket
import struct
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ._errors import Error, Unavailable

T = TypeVar("T")
Reply = dict[str, Any]

RETRY_INTERVAL = 0.05
READ_SIZE = 1 << 18
SOCKET_PATH_MAX = 107


def default_socket() -> str:
    """The system's daemon if there is one, or else the user's own. wpctl chooses the same way."""
    if os.geteuid() == 0 or os.path.exists("/etc/wpd/wpd.conf"):
        return "/run/wpd/wpd.sock"
    state, machine = os.environ.get("XDG_STATE_HOME", ""), None
    with contextlib.suppress(OSError), open("/etc/machine-id") as file:
        machine = re.fullmatch("[0-9a-f]{32}", file.read().strip())
    return os.path.join(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "wpd",
                        machine[0] if machine else "no-machine-id", "wpd.sock")


class Link:
    def __init__(self, path: str, is_named: bool, patience: float) -> None:
        self.path, self.is_named, self.patience = path, is_named, patience
        self.continues = False  # the call has further replies
        self._socket: socket.socket | None = None
        self._unread = bytearray()
        self._has_sent = False
        self._away_since: float | None = None

    async def sleep(self, seconds: float) -> None:
        raise NotImplementedError

    async def _write(self, connection: socket.socket, data: bytes) -> None:
        raise NotImplementedError

    async def _read(self, connection: socket.socket) -> bytes:
        raise NotImplementedError

    def another(self: "L", patience: float | None = None) -> "L":
        return type(self)(self.path, self.is_named, self.patience if patience is None else patience)

    def __enter__(self: "L") -> "L":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # a process that has been forked since has a copy
            self._socket.close()
        self._socket, self.continues = None, False
        self._unread.clear()

    async def persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeats the attempt on a new connection whenever the daemon goes away, so it must be safe to repeat."""
        while True:
            began = time.monotonic()
            try:
                return await attempt()
            except _Lost as loss:
                self.close()
                now = time.monotonic()
                if self._away_since is None or now - began > 1:
                    self._away_since = now
                if now - self._away_since >= self.patience:
                    raise Unavailable(f"the daemon at {self.path} went away and has not come back, so it is not known "
                                      "how the call ended" if self._has_sent else str(loss)) from None
            await self.sleep(RETRY_INTERVAL)

    async def call(self, method: str, parameters: str, more: bool = False) -> Reply:
        """Takes the parameters as JSON, and returns the first reply."""
        connection = self._socket or await self._connect()
        self._has_sent = True
        message = f'{{"method":"io.wpd.Manager.{method}","more":{json.dumps(more)},"parameters":{parameters}}}\0'
        with contextlib.suppress(ConnectionError):  # the read finds out why the daemon hung up
            await self._write(connection, message.encode())
        return await self.receive()

    async def receive(self) -> Reply:
        assert self._socket
        searched = 0
        while (end := self._unread.find(0, searched)) < 0:
            searched = len(self._unread)
            with contextlib.suppress(ConnectionError):
                self._unread += await self._read(self._socket)
            if len(self._unread) == searched:
                raise _Lost()
        message = json.loads(self._unread[:end])
        del self._unread[:end + 1]
        reply: Reply = message.get("parameters", {})
        error = message.get("error", "").rpartition(".")[2]
        if error == "Restarting" or (error in ("StartFailed", "BadConfiguration") and self._away_since is not None):
            raise _Lost()
        if error:
            raise Error(reply.get("message") or f"{error}: {reply}", error)
        self.continues, self._away_since = message.get("continues", False), None
        return reply

    async def _connect(self) -> socket.socket:
        absent = f"no daemon is listening on {self.path}; start it with `wpctl daemon start` or `systemctl start wpd`"

        # Connecting would have systemd start a daemon again that was stopped on purpose.
        if self._away_since is not None and os.path.exists(self.path + ".stopped"):
            raise _Lost(absent)
        self._socket = connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            while not _connect(connection, self.path):
                await self.sleep(RETRY_INTERVAL / 10)
        except (FileNotFoundError, ConnectionRefusedError):
            has_run = self._has_sent or os.path.isdir(os.path.dirname(self.path))
            raise (_Lost if has_run else Unavailable)(absent) from None
        except PermissionError:
            raise Unavailable(f"you may not use {self.path}; the system's daemon is for the group wpd") from None

        # A call may carry the caller's environment, with its secrets.
        _, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if not self.is_named and uid not in (0, os.geteuid()):
            raise Unavailable(f"{self.path} is served by another user; if you trust it, name it as the socket")
        return connection


L = TypeVar("L", bound=Link)


class _Lost(Exception):
    """The daemon is away, and may come back."""


def _connect(connection: socket.socket, path: str) -> bool:
    """Returns False if the daemon's backlog is full."""
    with contextlib.ExitStack() as stack, contextlib.suppress(BlockingIOError):
        if len(os.fsencode(path)) > SOCKET_PATH_MAX:
            stack.callback(os.close, fd := os.open(path, os.O_PATH))
            path = f"/proc/self/fd/{fd}"
        connection.connect(path)
        return True
    return False


class BlockingLink(Link):
    deadline: float | None = None

    def _time_left(self) -> float | None:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimeoutError("timed out")
        return left

    async def sleep(self, seconds: float) -> None:
        time.sleep(min(seconds, self._time_left() or seconds))

    async def _write(self, connection: socket.socket, data: bytes) -> None:
        connection.settimeout(self._time_left())
        connection.sendall(data, socket.MSG_NOSIGNAL)

    async def _read(self, connection: socket.socket) -> bytes:
        connection.settimeout(self._time_left())
        return connection.recv(READ_SIZE)


class AsyncLink(Link):
    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _write(self, connection: socket.socket, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(connection, data)

    async def _read(self, connection: socket.socket) -> bytes:
        return await asyncio.get_running_loop().sock_recv(connection, READ_SIZE)
