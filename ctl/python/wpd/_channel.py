"""The lines of wpd-handler(7): jobs from descriptor 3, and answers to descriptor 4.

Jobs are read many at a time, but each answer is written before the next job begins. Nothing in this process could
send a buffered answer while a later job holds the GIL, or after it has crashed. The daemon would then blame a timeout
on a job that had succeeded, or deliver that job again. The pipe is the buffer: the daemon reads it in batches."""

import dataclasses
import io
import os
import stat
import sys
import threading
import traceback
from collections.abc import Iterator

from ._errors import Reject, RetryAfter
from ._job import Context, Job
from ._json import decode_at, encode, encode_parts, to_duration

JOBS, ANSWERS = 3, 4
READ_SIZE = 1 << 16
PAYLOAD_AFTER_Y = len('yload":')  # the first y of a job's line is in "payload"

_writing = threading.Lock()


def begin(*features: str) -> None:
    try:
        are_pipes = all(stat.S_ISFIFO(os.fstat(fd).st_mode) for fd in (JOBS, ANSWERS))
    except OSError:
        are_pipes = False
    if not are_pipes:
        sys.exit("this program is a handler, which wpd starts; name it in a pool's `handler` setting in wpd.conf")
    os.set_inheritable(JOBS, False)
    os.set_inheritable(ANSWERS, False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    send(encode({"ready": True, "features": ["context", *features]}) + "\n")


def send(lines: str) -> None:
    data = lines.encode()
    _writing.acquire()  # `with` takes twice as long
    try:
        written = os.write(ANSWERS, data)
        while written < len(data):  # a signal has cut the write short
            written += os.write(ANSWERS, data[written:])
    finally:
        _writing.release()


class Reader:
    def __init__(self) -> None:
        self._begun: list[bytes] = []

    def read(self) -> list[str] | None:
        """Reads once. Returns the lines that are now whole, or None at the end of the input."""
        data = os.read(JOBS, READ_SIZE)
        whole, newline, rest = data.rpartition(b"\n")
        lines = []
        if newline:
            lines = b"".join([*self._begun, whole]).decode().split("\n")
            self._begun.clear()
        self._begun.append(rest)
        return lines if data else None

    def __iter__(self) -> Iterator[list[str]]:
        while (lines := self.read()) is not None:
            yield lines


class Delivery(Job):
    """A job from the daemon. Its members come in a fixed order, so all but the payload are decoded only on demand."""

    def __init__(self, line: str) -> None:
        """This can fail, as on an integer of more digits than Python takes."""
        self._line = line
        self.payload = decode_at(line, line.find("y") + PAYLOAD_AFTER_Y)[0]

    @property
    def id(self) -> int:
        return id_of(self._line)

    @property
    def attempt(self) -> int:
        return int(self._line.split(",", 2)[1].removeprefix('"attempt":'))

    @property
    def context(self) -> Context:
        members = decode_at(self._line, self._line.rindex(',"context":{') + len(',"context":'))[0]
        return Context(*(members[field.name] for field in dataclasses.fields(Context)))

    def _log(self, text: str) -> None:
        send(encode({"id": self.id, "log": text}) + "\n")

    def _progress(self, fraction: float, message: str | None) -> None:
        send(encode({"id": self.id, "progress": fraction, "message": message}) + "\n")


def id_of(line: str) -> int:
    """Of a job's line or a cancel's."""
    return int(decode_at(line, line.find(":") + 1)[0])


def success(line: str, result: object) -> str:
    """Returns the answer to a job's line, which begins as that does."""
    try:
        return f'{line.partition(",")[0]},"result":{"".join(encode_parts(result, 0))}}}\n'
    except Exception as error:
        return encode({"id": id_of(line), "error": f"its result is not JSON: {error}"}) + "\n"


def failure(line: str, error: BaseException) -> str:
    return encode(dict(id=id_of(line), **_describe(error))) + "\n"


def _describe(error: BaseException) -> dict[str, object]:
    if isinstance(error, RetryAfter):
        return {"retry_after": to_duration(error.delay), "throttle": bool(error.throttle), "error": str(error.reason) or None}
    if isinstance(error, Reject):
        return {"error": str(error) or "rejected", "retry": False}
    frames = error.__traceback__ and error.__traceback__.tb_next  # the first is this package's
    return {"error": "".join(traceback.format_exception(type(error), error, frames)).rstrip()}
