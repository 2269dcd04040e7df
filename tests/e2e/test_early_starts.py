"""The payload of a Run that reaches its handler before it is on disk."""

import select

import test_limits
from handling import Handling
from harness import Gate, pools, until


class EarlyStarts(Handling, test_limits.Faulty):
    def setUp(self):
        super().setUp()
        self.start_faulty(pools(default=self.puppet("max_workers = 1;"), other="max_workers = 0;"))

    def run_during_a_flush(self):
        """Returns the client, the id that the handler has seen, and the gate at which an earlier flush waits.
        The daemon does this only after a series of quick jobs, which a busy machine can interrupt."""
        def attempt():
            self.mapped(range(300))
            client, queued = self.connect(), self.pool("other")["queued"]
            client.send("Run", more=True, payload="reserves ids")
            client.receive(), client.receive()
            before = self.seen()
            flush = Gate(self.dir / "gate-1")
            self.addCleanup(flush.open)
            self.connect().send("Submit", argv=["true"], pool="other")
            until(lambda: self.pool("other")["queued"] > queued)
            client.send("Run", more=True, payload="early")
            self.assertEqual(select.select([client.socket], [], [], 0.2)[0], [])
            if seen := self.seen()[len(before):]:
                return client, seen[0], flush
            flush.open()
            client.receive(), client.receive()

        return until(attempt, "a job to start early")

    def test_a_job_that_has_run_is_not_refused_when_the_disk_fails(self):
        client, job, flush = self.run_during_a_flush()
        (self.dir / "bad-disk").touch()
        flush.open()
        until(lambda: "cannot be written" in self.attention())
        self.assertEqual(select.select([client.socket], [], [], 0)[0], [])
        (self.dir / "bad-disk").unlink()
        self.assertEqual(client.receive()["parameters"]["id"], job)
        self.assertEqual(client.receive()["parameters"]["job"]["result"][1], "early")
        self.assertEqual(self.seen().count(job), 1)

    def test_the_id_of_a_job_that_a_crash_has_lost_is_not_used_again(self):
        _, job, _ = self.run_during_a_flush()
        self.crash()
        self.start()
        self.assertGreater(self.give("1"), job)
