"""Prints how many tiny jobs a second Celery or RQ completes: task_queues.py celery|rq COUNT SOCKET

Each has two worker processes that neither fork for a job, log, nor keep results. The jobs are queued before the clock
starts, so the producer costs the peer nothing, and the clock starts only once the workers have taken some."""

import multiprocessing
import sys
import time

import redis

KIND, COUNT, SOCKET = sys.argv[1], int(sys.argv[2]), sys.argv[3]
PAYLOADS = [{"n": n, "path": f"images/{n}.png", "width": 640} for n in range(COUNT)]
server = redis.Redis(unix_socket_path=SOCKET)


def celery():
    import celery

    app = celery.Celery(broker=f"redis+socket://{SOCKET}")
    app.conf.update(task_ignore_result=True, worker_prefetch_multiplier=64, task_protocol=1)

    @app.task
    def echo(payload):
        return payload

    with app.producer_or_acquire() as producer:
        for payload in PAYLOADS:
            echo.apply_async([payload], producer=producer)
    return "celery", lambda: app.Worker(pool="solo", loglevel="ERROR", quiet=True, without_gossip=True, without_mingle=True,
                                        without_heartbeat=True).start()


def rq():
    import rq

    queue = rq.Queue(connection=server)
    queue.enqueue_many([queue.prepare_data("builtins.dict", [payload], result_ttl=0) for payload in PAYLOADS])
    return queue.key, lambda: rq.SimpleWorker([queue], connection=server).work(logging_level="ERROR")


def await_length(key, at_most):
    while (length := server.llen(key)) > at_most:
        if not all(worker.is_alive() for worker in workers):
            sys.exit("a worker has failed")
        time.sleep(0.01)
    return length, time.perf_counter()


key, work = {"celery": celery, "rq": rq}[KIND]()
workers = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(2)]
for worker in workers:
    worker.start()
try:
    (left, began), (_, ended) = await_length(key, 0.9 * COUNT), await_length(key, 0)
    print(left / (ended - began))
finally:
    for worker in workers:
        worker.kill()
