"""The ways to call a handler's function: in turn, on threads, in batches, and as asyncio tasks."""

import asyncio
import collections
import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, overload

from ._channel import JOBS, Delivery, Reader, begin, failure, id_of, send, success
from ._job import Job


@overload
def serve(function: Callable[[Job], object], *, batch: Literal[False] = False) -> None: ...
@overload
def serve(function: Callable[[list[Job]], Iterable[object] | Awaitable[Iterable[object]]], *,
          batch: Literal[True]) -> None: ...
def serve(function: Callable[[Any], Any], *, batch: bool = False) -> None:
    """Calls `function` with each job and answers with what it returns, until the daemon has no more use for it.

    With `batch`, it is called with a list of jobs, and returns a result or an exception for each."""
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    if batch and is_async:
        loop = asyncio.new_event_loop()
        _serve_batches(lambda jobs: loop.run_until_complete(function(jobs)))
    elif batch:
        _serve_batches(function)
    elif is_async:
        asyncio.run(serve_async(function))
    elif _is_concurrent():
        _serve_on_threads(function)
    else:
        _serve_in_turn(function)


def _is_concurrent() -> bool:
    """The number itself is the daemon's to keep. It sends more jobs than that while some wait for others."""
    return int(os.environ.get("WPD_CONCURRENCY", 1)) > 1


def _serve_in_turn(function: Callable[[Job], object]) -> None:
    begin()
    for lines in Reader():
        for line in lines:
            try:
                answer = success(line, function(Delivery(line)))
            except Exception as error:
                answer = failure(line, error)
            send(answer)


def _serve_on_threads(function: Callable[[Job], object]) -> None:
    """A thread cannot be stopped, so this takes no cancels. The daemon replaces the handler instead."""
    jobs: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    idle, threads = threading.Semaphore(0), []

    def work() -> None:
        while line := jobs.get():
            try:
                answer = success(line, function(Delivery(line)))
            except BaseException as error:  # sys.exit() would end only this thread, and leave the job unanswered
                answer = failure(line, error)
            idle.release()
            send(answer)

    begin()
    for lines in Reader():
        for line in lines:
            jobs.put(line)
            if not idle.acquire(blocking=False):
                threads.append(threading.Thread(target=work, daemon=True))
                threads[-1].start()
    for _ in threads:
        jobs.put(None)
    for thread in threads:
        thread.join()


def _serve_batches(function: Callable[[list[Job]], Iterable[object]]) -> None:
    begin()
    for lines in Reader():
        jobs: list[Job] = []
        unreadable: dict[str, Exception] = {}
        for line in lines:
            try:
                jobs.append(Delivery(line))
            except Exception as error:
                unreadable[line] = error
        results = iter(_call_with_batch(function, jobs))
        outcomes = [unreadable.get(line) or next(results) for line in lines] if unreadable else results
        send("".join([failure(line, outcome) if isinstance(outcome, BaseException) else success(line, outcome)
                      for line, outcome in zip(lines, outcomes)]))


def _call_with_batch(function: Callable[[list[Job]], Iterable[object]], jobs: list[Job]) -> list[object]:
    try:
        results = list(function(jobs.copy())) if jobs else []
        if len(results) != len(jobs):
            raise ValueError(f"the handler returned {len(results)} results for {len(jobs)} jobs")
        return results
    except Exception as error:
        return [error] * len(jobs)


async def serve_async(function: Callable[[Job], Awaitable[object]]) -> None:
    """Like serve(), for a program that already runs an event loop. A cancel or a timeout cancels the job's task."""
    loop = asyncio.get_running_loop()
    tasks = _Tasks(function, loop)
    begin("cancel")
    loop.add_reader(JOBS, tasks.read)
    try:
        await tasks.ended
    finally:
        loop.remove_reader(JOBS)
        for task in tasks.running.values():
            task.cancel()


class _Tasks:
    def __init__(self, function: Callable[[Job], Awaitable[object]], loop: asyncio.AbstractEventLoop) -> None:
        self.function, self.loop = function, loop
        self.reader = Reader()
        self.is_concurrent, self.has_input = _is_concurrent(), True
        self.running: dict[int, asyncio.Task[None]] = {}
        self.ended: asyncio.Future[None] = loop.create_future()

        # Without concurrency, prefetched jobs wait here, because their answers have to come in order.
        self.waiting: collections.deque[str] = collections.deque()

    def read(self) -> None:
        lines = self.reader.read()
        if lines is None:
            self.has_input = False
            self.loop.remove_reader(JOBS)
        for line in lines or ():
            if not line.startswith('{"cancel":'):
                self.waiting.append(line)
                self.advance()
            elif task := self.running.get(id_of(line)):
                self.loop.call_soon(task.cancel)  # a task that is cancelled before its first step would never answer
        self.advance()

    def advance(self) -> None:
        if self.waiting and (self.is_concurrent or not self.running):
            line = self.waiting.popleft()
            id = id_of(line)
            self.running[id] = self.loop.create_task(self.work(id, line))
        elif not self.has_input and not self.running and not self.ended.done():
            self.ended.set_result(None)

    async def work(self, id: int, line: str) -> None:
        try:
            answer = success(line, await self.function(Delivery(line)))
        except BaseException as error:
            # When the program itself is ending, the job is not at fault. Left unanswered, it is delivered again.
            if self.ended.done() or isinstance(error, (KeyboardInterrupt, GeneratorExit)):
                raise
            answer = failure(line, error)
        del self.running[id]
        send(answer)
        self.advance()
