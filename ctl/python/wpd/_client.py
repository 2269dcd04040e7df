"""The two clients, which differ only in how they wait."""

import asyncio
import math
import os
import time
import weakref
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from . import _calls
from ._calls import NO_PAYLOAD, Command
from ._link import AsyncLink, BlockingLink, L, default_socket

T = TypeVar("T")

# Each call holds a descriptor, and gather() may begin thousands. More than these would not be stored any sooner.
SUBMISSIONS_AT_ONCE = 128
_submitting: "weakref.WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]" = weakref.WeakValueDictionary()


class _Settings:
    def __init__(self, socket: "str | os.PathLike[str] | None" = None, *, reconnect: float | None = None) -> None:
        """`reconnect` is how many seconds a call waits for a daemon that is away: 60, or without end in a job."""
        named = socket or os.environ.get("WPD_SOCKET")
        self.socket, self._is_named = os.path.abspath(named or default_socket()), bool(named)
        self.reconnect = reconnect if reconnect is not None else math.inf if "WPD_JOB_ID" in os.environ else 60

    def _link(self, kind: type[L]) -> L:
        return kind(self.socket, self._is_named, self.reconnect)


def _complete(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking call has suspended")


class Client(_Settings):
    """Gives jobs to the daemon. It holds no connection between calls, so threads and forked processes can share it.

    A job is a command, as a list of words, or a `payload`. The options are those of the method Submit, such as pool,
    label, group, key, priority, retries, timeout and delay. The result of a command is its stdout, as bytes."""

    def submit(self, argv: Command | None = None, *, payload: object = NO_PAYLOAD, **options: Any) -> int:
        """Queues a job, and returns its id once it is on disk."""
        with self._link(BlockingLink) as link:
            return _complete(_calls.submit(link, argv, payload, options))

    def run(self, argv: Command | None = None, *, payload: object = NO_PAYLOAD, **options: Any) -> Any:
        """Runs a job once, and returns its result or raises JobFailed. Interrupting the call cancels the job."""
        with self._link(BlockingLink) as link:
            return _complete(_calls.run(link, argv, payload, options))

    def map(self, items: Iterable[Any], argv: Command | None = None, *, return_exceptions: bool = False,
            **options: Any) -> list[Any]:
        """Runs a job for each payload, or `argv` for each item, and returns the results in order once all have ended."""
        with self._link(BlockingLink) as link:
            return _complete(_calls.map_items(link, items, argv, return_exceptions, options))

    def wait(self, id: int, timeout: float | None = None) -> Any:
        """Returns a job's result or raises JobFailed. After `timeout` seconds it raises TimeoutError, and the job goes on."""
        with self._link(BlockingLink) as link:
            link.deadline = None if timeout is None else time.monotonic() + timeout
            return _complete(_calls.wait(link, id))

    def cancel(self, *ids: int, **selection: Any) -> int:
        """Cancels jobs by id, or by `label` or `pool`. Returns how many had not ended yet."""
        with self._link(BlockingLink) as link:
            return _complete(_calls.cancel(link, ids, selection))


class AsyncClient(_Settings):
    """Client, for asyncio."""

    async def submit(self, argv: Command | None = None, *, payload: object = NO_PAYLOAD, **options: Any) -> int:
        async with _submitting.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(SUBMISSIONS_AT_ONCE)):
            with self._link(AsyncLink) as link:
                return await _calls.submit(link, argv, payload, options)

    async def run(self, argv: Command | None = None, *, payload: object = NO_PAYLOAD, **options: Any) -> Any:
        with self._link(AsyncLink) as link:
            return await _calls.run(link, argv, payload, options)

    async def map(self, items: Iterable[Any], argv: Command | None = None, *, return_exceptions: bool = False,
                  **options: Any) -> list[Any]:
        with self._link(AsyncLink) as link:
            return await _calls.map_items(link, items, argv, return_exceptions, options)

    async def wait(self, id: int, timeout: float | None = None) -> Any:
        with self._link(AsyncLink) as link:
            try:
                return await asyncio.wait_for(_calls.wait(link, id), timeout)
            except asyncio.TimeoutError:  # which is another class before Python 3.11
                raise TimeoutError("timed out") from None

    async def cancel(self, *ids: int, **selection: Any) -> int:
        with self._link(AsyncLink) as link:
            return await _calls.cancel(link, ids, selection)
