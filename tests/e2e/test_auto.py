"""Pools with max_workers = "auto". How well they choose is tested on simulated time, in tests/unit/test_sizer.c."""

import json

from handling import Handling, do, lines
from harness import DaemonTest, pools, until

AUTO = 'max_workers = "auto";'


class AutoTest(DaemonTest):
    def follow_events(self):
        """Returns a function that gives the moves so far."""
        path = self.dir / "events"
        with open(path, "w") as out:
            self.spawn("events", "--json", stdout=out)
        until(lambda: self.wpctl("resume") and path.read_text())
        return lambda: [event for event in map(json.loads, path.read_text().split("\n")[:-1]) if event["event"] == "resized"]

    def naps(self, *options):
        self.wpctl("map", "--detach", *options, "sleep", input=b"0.1\n" * 3000)

    def await_sizing(self, words):
        return until(lambda: words in (pool := self.pool())["sizing"] and pool, words)


class AutoCommands(AutoTest):
    def test_it_climbs_to_its_ceiling_says_why_and_starts_afresh_when_idle(self):
        self.start(pools(default=AUTO + "auto_max_workers = 6;"))
        self.assert_fields(self.pool(), max_workers=2, auto_max_workers=6)
        moves = self.follow_events()
        self.naps()
        self.assert_fields(self.await_sizing("it is at auto_max_workers"), max_workers=6)
        self.assertIn("auto up to 6", self.wpctl("status").stdout.decode())
        self.assertRegex(until(moves)[0]["reason"], r"^grew from 2 to \d workers, ")
        self.wpctl("cancel", "-p", "default")
        until(lambda: "as it was idle" in moves()[-1]["reason"])
        self.assert_fields(moves()[-1], pool="default", max_workers=2)
        self.assert_fields(self.pool(), max_workers=2)

    def test_it_grows_no_further_than_there_are_slots(self):
        self.start("resources = { db = { slots = 3; }; };" + pools(default=AUTO))
        self.naps("--need", "db")
        self.assert_fields(self.await_sizing("there are no slots for more"), max_workers=3)

    def test_it_backs_off_when_more_workers_make_jobs_fail(self):
        self.start(pools(default=AUTO))
        moves = self.follow_events()
        self.wpctl("map", "--detach", "--shell", "for i in 1 2 3 4; do flock -n place$i sleep {} && exit; done; exit 1",
                   input=b"0.1\n" * 3000)
        back = until(lambda: [move for move in moves() if "failures rose" in move["reason"]])[0]
        self.assertIn("shrank", back["reason"])

    def test_a_reload_and_a_restart_keep_the_size_in_use_and_stop_no_job(self):
        self.start(pools(default="max_workers = 3;"))
        self.wpctl("add", 2)
        gate = self.gate()
        jobs = [self.submit(*gate.command) for _ in range(5)]
        until(lambda: self.states() == ["running"] * 5)
        self.reload(pools(default=AUTO))
        self.assert_fields(self.pool(), min_workers=0, max_workers=5, offset=0, auto_max_workers=256)
        self.restart()
        self.assert_fields(self.pool(), max_workers=5, running=5)
        self.reload(pools(default=AUTO + "auto_max_workers = 3;"))
        self.assert_fields(self.await_sizing("its bounds have changed"), max_workers=3, running=5)
        self.reload(pools(default="max_workers = 4;"))
        self.assertEqual((self.pool()["max_workers"], self.pool().get("sizing")), (4, None))
        gate.open()
        self.wpctl("wait", *jobs)

    def test_add_and_remove_name_the_settings_to_use(self):
        self.start(pools(default=AUTO + "min_workers = 3;"))
        for command in "add", "remove":
            self.assertIn("set min_workers or auto_max_workers", self.wpctl(command, code=64).stderr)
        self.assert_fields(self.pool(), min_workers=3, max_workers=3)


class AutoHandlers(AutoTest, Handling):
    def test_handlers_that_wait_are_multiplied(self):
        self.start_puppet(AUTO + "auto_max_workers = 4;")
        self.wpctl("map", "--detach", input=lines([do("time.sleep(0.05)")] * 3000))
        self.assert_fields(self.await_sizing("it is at auto_max_workers"), max_workers=4)
        self.handlers(4)
