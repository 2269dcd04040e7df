"""What a client can do, in terms of the methods of io.wpd.Manager."""

import base64
import contextlib
import datetime
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, Union

from ._errors import Error, JobFailed, Unavailable
from ._json import encode, to_duration
from ._link import Link, Reply

Word = Union[str, bytes, "os.PathLike[str]"]
Command = Sequence[Word]
Options = dict[str, Any]

NO_PAYLOAD: Any = object()  # None is a payload like any other
CHUNK_SIZE, CHUNK_SECONDS = 1 << 18, 0.05


def _to_bytes_field(word: Word) -> object:
    data = os.fsencode(word)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _from_bytes_field(field: str | dict[str, str]) -> bytes:
    return field.encode() if isinstance(field, str) else base64.b64decode(field["base64"])


def _umask() -> int:
    """os.umask() cannot read it without changing it under other threads."""
    with open("/proc/self/status", "rb") as status:
        return next(int(line.split()[1], 8) for line in status if line.startswith(b"Umask:"))


def _with_surroundings(parameters: Options) -> Options:
    """A command, or the script of `on_end`, runs in its caller's directory and environment."""
    environment = parameters.get("environment", os.environ)
    return {"umask": _umask(), **parameters,
            "directory": _to_bytes_field(os.path.abspath(parameters.get("directory", "."))),
            "environment": [_to_bytes_field(f"{name}={value}") for name, value in environment.items()]}


def _parameters(argv: Command | None, options: Options) -> Options:
    """Options are passed on as they are, and the daemon checks them."""
    parameters = {name: value for name, value in options.items() if value is not None}
    for name in parameters.keys() & {"timeout", "delay"}:
        parameters[name] = to_duration(parameters[name])
    if isinstance(parameters.get("at"), datetime.datetime):
        parameters["at"] = parameters["at"].astimezone(datetime.timezone.utc).isoformat()
    if "on_end" in parameters:
        parameters["on_end"] = _to_bytes_field(parameters["on_end"])
    if argv is None:
        return _with_surroundings(parameters) if "on_end" in parameters else parameters
    if isinstance(argv, (str, bytes)) and not options.get("shell"):
        raise TypeError("a command is a list of words, or a string with shell=True; give a payload as payload=...")
    if "output" in parameters:
        parameters["output"] = _to_bytes_field(parameters["output"])
    return {**_with_surroundings(parameters),
            "argv": [_to_bytes_field(word) for word in ([argv] if isinstance(argv, (str, bytes)) else argv)]}


def _one_job(argv: Command | None, payload: object, options: Options) -> str:
    """Every job has a key, so that sending the call again cannot make a second one."""
    if (argv is None) == (payload is NO_PAYLOAD):
        raise TypeError("give either a command or a payload")
    parameters = {"key": os.urandom(16).hex(), **_parameters(argv, options)}
    return encode({**parameters, "payload": payload} if argv is None else parameters)


async def _call(link: Link, method: str, **parameters: object) -> Reply:
    return await link.persist(lambda: link.call(method, encode(parameters)))


@contextlib.asynccontextmanager
async def _cancelled_if_abandoned(link: Link, options: Options, **selection: object) -> AsyncIterator[None]:
    """Jobs that the caller has named are left alone, since someone else may be waiting for them."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, GeneratorExit) and not any(map(options.get, ("key", "unique", "coalesce"))):
            with link.another(patience=0) as other, contextlib.suppress(Error):
                await _call(other, "Cancel", **selection)
        raise


async def _result(link: Link, job: Reply, is_command: bool) -> object:
    """Takes a Job or an Outcome of the interface."""
    if job["state"] != "succeeded":
        raise JobFailed(job)
    if job.get("output_lost"):
        raise Error(f"job {job['id']} succeeded, but not all of its output was kept", "OutputLost")
    if not is_command:
        return job.get("result")
    output = bytearray(_from_bytes_field(job.get("stdout") or ""))
    while len(output) < (job.get("stdout_size") or 0):
        reply = await _call(link, "ReadOutput", id=job["id"], attempt=job.get("attempt"), stdout_offset=len(output),
                            stderr_offset=job.get("stderr_size"))
        if not reply["stdout"].get("data"):
            raise Error(f"job {job['id']} succeeded, but its output is gone", "OutputLost")
        output += _from_bytes_field(reply["stdout"]["data"])
    return bytes(output)


async def submit(link: Link, argv: Command | None, payload: object, options: Options) -> int:
    parameters = _one_job(argv, payload, options)
    return int((await link.persist(lambda: link.call("Submit", parameters)))["id"])


async def _ended(link: Link, id: int) -> Reply:
    jobs: list[Reply] = (await _call(link, "Wait", ids=[id]))["jobs"]
    if not jobs:
        raise Error(f"job {id} has been deleted", "NoSuchJob")
    if jobs[0].get("private"):
        raise Error(f"job {id} is another user's", "NotAllowed")
    return jobs[0]


async def wait(link: Link, id: int) -> object:
    job = await _ended(link, id)
    return await _result(link, job, bool(job.get("argv")))


async def cancel(link: Link, ids: Sequence[int], selection: Options) -> int:
    if not ids and not any(selection.values()):
        return 0
    reply = await _call(link, "Cancel", ids=list(ids) or None, **selection)
    return int(reply["cancelled"] + reply["stopping"])


async def run(link: Link, argv: Command | None, payload: object, options: Options) -> object:
    if argv is None:
        return await _result(link, await _run_payload(link, _one_job(argv, payload, options)), False)

    # The method Run would give a command this process's streams, and keep no output.
    id = await submit(link, argv, payload, {"retries": 0, **options})
    async with _cancelled_if_abandoned(link, options, ids=[id]):
        job = await _ended(link, id)
    return await _result(link, job, True)


async def _run_payload(link: Link, parameters: str) -> Reply:
    id, tries = 0, 0

    async def attempt() -> Reply | None:
        nonlocal id, tries
        tries += 1
        if not id:
            id = (await link.call("Run", parameters, more=True))["id"]

        # After a restart, the job is cancelled unless its caller comes back for it. If the daemon refuses that, the
        # job is someone else's with the same key, and is only waited for.
        if tries > 1 and not link.continues:
            try:
                await link.call("Attach", encode({"id": id}), more=True)
            except Error as error:
                if error.name != "BadInput":
                    raise
        return (await link.receive()).get("job") if link.continues else None

    job = await link.persist(attempt)
    return job or await _ended(link, id)


def _chunks(items: Iterable[str]) -> Iterator[tuple[list[str], bool]]:
    """Also says whether a chunk is the last. One is cut short if the items are slow to come."""
    chunk: list[str] = []
    size, due = 0, time.monotonic() + CHUNK_SECONDS
    for item in items:
        chunk.append(item)
        size += len(item)
        if size > CHUNK_SIZE or time.monotonic() > due:
            yield chunk, False
            chunk, size, due = [], 0, time.monotonic() + CHUNK_SECONDS
    yield chunk, True


async def _feed(link: Link, parameters: Options, opened: Reply, items: Iterable[Any]) -> None:
    """After a restart the daemon says how many items it has, unless it was still comparing them under a key."""
    name = "items" if "argv" in parameters else "payloads"
    position, is_open, comparison = 0, True, opened.get("comparison")

    async def add() -> None:
        nonlocal is_open, comparison
        stored = position
        if not is_open:
            reply = await link.call("OpenBatch", encode({**parameters, "resume": opened["batch"], "comparison": comparison}))
            stored = position if reply.get("comparison") else reply["item_count"]
        is_open = False
        rest = ",".join(chunk[max(stored - position, 0):])
        comparison = (await link.call("AddItems", f'{{"{name}":[{rest}],"last":{encode(is_last)}}}')).get("comparison")
        is_open = True

    for chunk, is_last in _chunks(map(encode, map(_to_bytes_field, items) if name == "items" else items)):
        await link.persist(add)
        position += len(chunk)


class _Outcome(Reply):
    """Tells an outcome from a result that is a dictionary."""


async def _follow(link: Link, batch: int) -> list[Any]:
    """Returns each payload's result, or an _Outcome where there is more to it. Of a job that is retried by hand, the
    last outcome counts."""
    ended: dict[int, Any] = {}
    sequence = 0

    async def attempt() -> int:
        nonlocal sequence
        parameters = {"batch": batch, "after": sequence, "keep_after": 0, "known": len(ended)}
        page = await link.call("Follow", encode(parameters), more=True)
        while True:
            for outcome in page["outcomes"]:
                ended.update(enumerate(outcome.get("results") or [_Outcome(outcome)], outcome["position"]))
            sequence = page["sequence"]
            if not link.continues:
                return int(page["size"])
            page = await link.receive()

    size = await link.persist(attempt)
    if len(ended) < size:
        raise Error(f"{size - len(ended)} of the {size} jobs have been deleted", "NoSuchJob")
    return [ended[position] for position in range(size)]


async def map_items(link: Link, items: Iterable[Any], argv: Command | None, return_exceptions: bool,
                    options: Options) -> list[Any]:
    parameters = {**_parameters(argv, options), "waits": True}
    opened = await _call(link, "OpenBatch", **parameters)

    # The first connection stays open. If the caller is a job, that lends its place to the batch's jobs.
    with link.another() as follower, link.another() as reader:
        async with _cancelled_if_abandoned(link, options, batch=opened["batch"]):
            if not opened.get("closed"):
                await _feed(link, parameters, opened, items)
            results = await _follow(follower, opened["batch"])
        for position, outcome in enumerate(results):
            try:
                if isinstance(outcome, _Outcome):
                    results[position] = await _result(reader, outcome, argv is not None)
            except Error as error:
                if not return_exceptions or isinstance(error, Unavailable):
                    raise
                results[position] = error
    return results
