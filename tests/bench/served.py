"""The handlers that applications.py measures. The argument names one."""

import asyncio
import sys

import wpd


def echo(job):
    return job.payload


def echo_all(jobs):
    return [job.payload for job in jobs]


async def wait(job):
    await asyncio.sleep(0.2)
    return job.payload


wpd.serve(globals()[sys.argv[1]], batch=sys.argv[1] == "echo_all")
