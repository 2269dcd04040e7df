"""kill -9 and restarts at random moments under a mixed load."""

import json
import os
import pathlib
import random
import time

import ledger
from harness import alive


class Kills(ledger.Loaded):
    def test_every_promise_holds(self):
        kills, chance, book = int(os.environ.get("KILLS", 1000)), random.Random(ledger.SEED), self.dir / "ledger"
        self.start(ledger.config(ledger.HERE, book, self.dir / "locks"))
        clients = [self.start_load(book) for _ in range(4)]
        for _ in range(kills):
            time.sleep(chance.uniform(0, 0.25))  # the random moment
            with open(book, "a") as notes:
                notes.write("kill\n")
            if chance.random() < 0.3:
                self.restart()
            else:
                self.crash()
                self.start()
        for client in clients:
            self.stop_load(client)
        self.wpctl("wait", "--idle")
        pieces = self.wpctl("log", "--json", "--state", "succeeded").stdout.splitlines()
        print(ledger.audit(self, book.read_text().splitlines(), self.jobs(), map(json.loads, pieces)))

        held = [link for link in pathlib.Path("/proc").glob("[0-9]*/fd/9") if str(self.dir) in os.path.realpath(link)]
        self.assertEqual([link for link in held if alive(link.parts[2])], [], "processes of jobs that have ended")
