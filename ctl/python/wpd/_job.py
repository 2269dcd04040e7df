"""A job as a handler sees it."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Context:
    """`uid` is the same for every delivery of a job, and unique across machines."""

    uid: str = "test-1"
    deliveries: int = 1
    label: str | None = None
    group: str | None = None
    key: str | None = None


class Job:
    """What a handler is called with.

    A test can make one itself, and then finds what the handler reported in `logged` and `progressed`."""

    payload: Any

    def __init__(self, payload: Any = None, *, id: int = 1, attempt: int = 1, context: Context = Context()) -> None:
        self.payload = payload
        self._id, self._attempt, self._context = id, attempt, context
        self.logged: list[str] = []
        self.progressed: list[tuple[float, str | None]] = []

    @property
    def id(self) -> int:
        return self._id

    @property
    def attempt(self) -> int:
        return self._attempt

    @property
    def context(self) -> Context:
        return self._context

    def log(self, text: object) -> None:
        """Adds a line to the job's own log."""
        self._log(str(text))

    def progress(self, fraction: float, message: str | None = None) -> None:
        """Says how far the job has come, from 0 to 1."""
        if not 0 <= fraction <= 1:
            raise ValueError(f"progress is a fraction from 0 to 1, not {fraction}")
        self._progress(float(fraction), None if message is None else str(message))

    def _log(self, text: str) -> None:
        self.logged.append(text)

    def _progress(self, fraction: float, message: str | None) -> None:
        self.progressed.append((fraction, message))

    def __repr__(self) -> str:
        return f"<wpd.Job {self.id}, attempt {self.attempt}>"
