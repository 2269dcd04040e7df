"""beanstalkd and Redis Streams, with Python workers that do for each job what handler.py does.

The clients speak the protocols directly, which is quicker than the usual libraries. Producers send bytes that
were prepared beforehand, all at once. Workers either store each result, as wpd does, or only
acknowledge the job. Run as a program, this is a worker."""

import json
import re
import socket
import subprocess
import sys
import threading
import time


def connect(path):
    link = socket.socket(socket.AF_UNIX)
    link.connect(str(path))
    return link, link.makefile("rb", buffering=1 << 16)


def work(number, text):
    return json.dumps({"id": number, "result": json.loads(text)}).encode()


def resp(*words):
    return b"*%d\r\n" % len(words) + b"".join([b"$%d\r\n%b\r\n" % (len(word), word) for word in words])


def read_entries(replies):
    """The ids and values of a reply to XREAD or XREADGROUP, for entries of one field."""
    line = replies.readline
    line(), line(), line(), line()
    entries = []
    for _ in range(int(line()[1:])):
        line(), line()
        name = line()[:-2]
        line(), line(), line(), line()
        entries.append((name, line()[:-2]))
    return entries


def beanstalk_worker(path, keeps):
    """One round trip a job: it puts the result, deletes the job and reserves the next."""
    link, replies = connect(path)
    link.sendall(b"use results\r\nreserve\r\n")
    replies.readline()
    while header := replies.readline():
        _, number, size = header.split()
        result = work(int(number), replies.read(int(size) + 2))
        link.sendall((Beanstalk.request(result) if keeps else b"") + b"delete %b\r\nreserve\r\n" % number)
        for _ in range(1 + keeps):
            replies.readline()


def redis_worker(path, keeps, at_once, deletes):
    """One round trip for `at_once` jobs: it adds the results, acknowledges the jobs and reads the next."""
    link, replies = connect(path)
    read = resp(b"XREADGROUP", b"GROUP", b"g", b"w", b"COUNT", at_once.encode(), b"BLOCK", b"0", b"STREAMS", b"jobs", b">")
    add = b"*5\r\n$4\r\nXADD\r\n$7\r\nresults\r\n$1\r\n*\r\n$1\r\nr\r\n$%d\r\n%b\r\n"
    link.sendall(read)
    while True:
        entries = read_entries(replies)
        results = [work(0, text) for _, text in entries]
        adds = [add % (len(result), result) for result in results] if keeps else []
        names = [name for name, _ in entries]
        ends = [resp(b"XACK", b"jobs", b"g", *names)] + ([resp(b"XDEL", b"jobs", *names)] if deletes == "True" else [])
        link.sendall(b"".join(adds + ends) + read)
        for _ in range(2 * len(adds) + len(ends)):
            replies.readline()


class Broker:
    """A fresh server with its workers."""

    def __init__(self, rig, server, keeps, worker=(), workers=2):
        rig.need(server[0])
        rig.sh("rm -rf broker; mkdir broker")
        self.path, self.keeps = rig.dir / "broker/socket", keeps
        self.processes = [subprocess.Popen(server, cwd=rig.dir / "broker", env=rig.env, stdout=subprocess.DEVNULL,
                                           stderr=subprocess.DEVNULL)]
        while True:
            try:
                self.link, self.replies = connect(self.path)
                break
            except OSError:
                time.sleep(0.01)
        self.total = 0
        self.prepare()
        self.processes += [subprocess.Popen(["python3", __file__, self.path, str(keeps), *worker], env=rig.env)
                           for _ in range(workers)]
        self.rate([b"{}"] * (500 if workers else 0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
            process.wait()

    def rate(self, payloads):
        """Jobs a second, from the first byte in to the last result out."""
        link, replies = connect(self.path)
        requests = b"".join(map(self.request, payloads))
        threads = [threading.Thread(target=link.sendall, args=[requests]),
                   threading.Thread(target=lambda: any(not replies.read1(1 << 16) for _ in iter(int, 1)))]
        began = time.perf_counter()
        for thread in threads:
            thread.start()
        self.await_all(len(payloads))
        seconds = time.perf_counter() - began
        link.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()
        return len(payloads) / seconds

    def await_all(self, count):
        self.total += count
        if self.keeps:
            self.collect(count)
        while not self.keeps and self.acknowledged() < self.total:
            time.sleep(0.005)

    def skip(self, mark, count):
        """Reads until that many marks have come."""
        data = b""
        while count > 0:
            data = data[1 - len(mark):] + self.replies.read1(1 << 20)
            count -= data.count(mark)


class Beanstalk(Broker):
    def __init__(self, rig, *options, keeps=True):
        super().__init__(rig, ["beanstalkd", "-l", "unix:socket", "-b", ".", "-z", "2000000", *options], keeps)

    def prepare(self):
        self.link.sendall(b"watch results\r\nignore default\r\n")
        self.replies.readline(), self.replies.readline()

    @staticmethod
    def request(payload):
        return b"put 0 0 600 %d\r\n%b\r\n" % (len(payload), payload)

    def acknowledged(self):
        self.link.sendall(b"stats\r\n")
        return int(re.search(rb"cmd-delete: (\d+)", self.replies.read(int(self.replies.readline().split()[1]) + 2))[1])

    def collect(self, count):
        """The results are not deleted, which spares the server a write for each."""
        for done in range(0, count, 1000):
            self.link.sendall(b"reserve\r\n" * min(1000, count - done))
            self.skip(b"}\r\n", min(1000, count - done))


class Redis(Broker):
    def __init__(self, rig, at_once, keeps=True, workers=2, flushes="always", deletes=False):
        self.last = b"0"
        super().__init__(rig, ["redis-server", "--port", "0", "--unixsocket", "socket", "--save", "", "--appendonly", "yes",
                               "--appendfsync", flushes, "--auto-aof-rewrite-percentage", "0"], keeps, [str(at_once), str(deletes)], workers)

    def prepare(self):
        self.link.sendall(resp(b"XGROUP", b"CREATE", b"jobs", b"g", b"0", b"MKSTREAM"))
        self.replies.readline()

    @staticmethod
    def request(payload):
        return resp(b"XADD", b"jobs", b"*", b"p", payload)

    def acknowledged(self):
        self.link.sendall(resp(b"XINFO", b"GROUPS", b"jobs") + resp(b"PING"))
        words = list(iter(self.replies.readline, b"+PONG\r\n"))
        read, pending = (words[words.index(name) + 1] for name in (b"entries-read\r\n", b"pending\r\n"))
        return int(read[1:]) - int(pending[1:])

    def collect(self, count):
        while count > 0:
            self.link.sendall(resp(b"XREAD", b"COUNT", b"4000", b"BLOCK", b"0", b"STREAMS", b"results", self.last))
            entries = int([self.replies.readline() for _ in range(5)][-1][1:])
            chunks, seen, previous = [], 0, b""
            while seen < entries:
                chunks.append(self.replies.read1(1 << 20))
                seen += (previous[-2:] + chunks[-1]).count(b"}\r\n")
                previous = previous[-2:] + chunks[-1]
            self.last = b"".join(chunks).rsplit(b"\r\n", 7)[1]
            count -= entries
            if count > 0 and entries < 4000:
                time.sleep(0.002)


if __name__ == "__main__":
    (redis_worker if sys.argv[3:] else beanstalk_worker)(sys.argv[1], sys.argv[2] == "True", *sys.argv[3:])
