"""Handlers and clients for the wpd job queue. docs/python.md is the manual."""

from ._client import AsyncClient, Client
from ._errors import Error, JobFailed, Reject, RetryAfter, Unavailable
from ._job import Context, Job
from ._serve import serve, serve_async

__all__ = ["AsyncClient", "Client", "Context", "Error", "Job", "JobFailed", "Reject", "RetryAfter", "Unavailable",
           "serve", "serve_async"]
