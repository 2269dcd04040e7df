"""Like puppet.py, but each job runs in a task of its own, and `do` may await. Its arguments are its features."""

import ast
import asyncio
import inspect
import json
import os
import sys


async def until_exists(path):
    while not os.path.exists(path):
        await asyncio.sleep(0.002)


async def wpctl(*words):
    process = await asyncio.create_subprocess_exec("wpctl", *words, stdout=-1, stderr=-1)
    out, err = await process.communicate()
    return [process.returncode, out.decode(), err.decode()]


def write(line):
    answers.write(json.dumps(line) + "\n")


async def work(job):
    names = {**globals(), "job": job, "answer": {"result": [os.getpid(), job["payload"]]}}
    try:
        if isinstance(job["payload"], dict):
            running = eval(compile(job["payload"]["do"], "do", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
            if inspect.iscoroutine(running):
                await running
    except asyncio.CancelledError:
        names["answer"] = {"error": "cancelled"}
    write({"id": job["id"], **names["answer"]})


async def main():
    jobs, tasks = asyncio.StreamReader(limit=1 << 25), {}
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(jobs), open(3))
    write({"ready": True, "features": sys.argv[1:]})
    async for line in jobs:
        job = json.loads(line)
        if "cancel" in job:
            asyncio.get_running_loop().call_soon(tasks[job["cancel"]].cancel)
        else:
            seen.write(f"{job['id']}\n")
            tasks[job["id"]] = asyncio.create_task(work(job))


answers, seen = open(4, "w", buffering=1), open("seen", "a", buffering=1)
asyncio.run(main())
