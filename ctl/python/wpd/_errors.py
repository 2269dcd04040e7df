"""The exceptions that a handler raises, and those that a client gets."""

import datetime
from typing import Any


class Reject(Exception):
    """Fails the job for good, whatever retries it has left."""


class RetryAfter(Exception):
    """Has the job run again after `delay`, in seconds or as in "30s", without using up a retry.

    With `throttle`, the pool starts no job until then."""

    def __init__(self, delay: float | datetime.timedelta | str, reason: str = "", throttle: bool = False) -> None:
        super().__init__(delay, reason, throttle)
        self.delay, self.reason, self.throttle = delay, reason, throttle


class Error(Exception):
    """A call has failed. `name` says how, such as "QueueFull" or "NoSuchPool"."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name or type(self).__name__


class Unavailable(Error):
    """The daemon cannot be reached."""


class JobFailed(Error):
    """A job has ended without success. `job` has all that the daemon said of it."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.id: int = job["id"]
        self.state: str = job["state"]
        self.reason: str = job.get("reason") or ""
        super().__init__(f"job {self.id} {self.state}" + (f": {self.reason}" if self.reason else ""))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.job,)
