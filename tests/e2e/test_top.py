"""top, as typed into a shell in tmux."""

import re
import subprocess

from handling import Handling, do, lines
from harness import PATIENCE, DaemonTest, pools, until
from test_users import USERS, Shared

ONE_WORKER = pools(default="max_workers = 1;")


class InTmux(DaemonTest):
    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-S", self.dir / "tmux.sock", "-f", "/dev/null", *map(str, words)], cwd=self.dir, check=True,
                              env={**self.env, "LANG": "C.UTF-8", "PS1": "ready$ "}, stdout=subprocess.PIPE, text=True, timeout=PATIENCE).stdout

    def open(self, command="wpctl top", rows=30):
        self.tmux("new-session", "-d", "-x", 100, "-y", rows, "dash", "-i")
        self.addCleanup(self.tmux, "kill-server")
        self.see(r"^ready\$")
        self.press(f"stty -g >before; {command}", "Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def see(self, pattern):
        """Returns the screen once it matches."""
        try:
            return until(lambda: re.search(pattern, self.screen(), re.M)).string
        except AssertionError:
            self.fail(f"no {pattern!r} in:\n{self.screen()}")

    def choose(self, job, *keys):
        self.see(rf"^. +{job}  ")
        self.press(*keys)
        return self.see(rf"^> +{job}  ")

    def assert_restored(self):
        until(lambda: self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n")
        self.press("clear; stty -g | cmp - before && echo same modes", "Enter")
        self.see("^same modes$")


class Top(InTmux, Handling):
    def test_the_cursor_stays_on_its_job_and_the_keys_act_on_that(self):
        self.start(ONE_WORKER)
        gate = self.gate()
        first, second, third = self.submit(*gate.command), self.submit("sleep", 1000), self.submit("echo", "third")
        self.open()
        self.see(rf"{first}  running.*\n +{second}  queued.*\n +{third}  queued")
        self.press("r")
        self.see("choose a job first")
        self.choose(second, "Down", "j")
        gate.open()
        self.see(rf"^> +{second}  running.*\n +{third}  queued.*\n +{first}  succeeded")
        self.press("r")
        self.see(f"job {second} is not retried: .")
        self.press("p")
        self.see(rf"^> +{second}  paused")
        self.assertTrue(self.job(second)["paused"])
        self.press("p")
        self.see(rf"^> +{second}  running")
        self.press("c")
        self.see(rf"Cancel job {second}\? \(y/n\)  sleep 1000")
        self.press("n", "M-p", "F2", "y")  # F2 ends in Q
        self.press("c", "n")
        self.see(f"job {second} is left alone")
        self.assertEqual((self.job(second)["state"], self.job(second).get("paused", False)), ("running", False))
        self.press("c", "y")
        self.see(rf"^> +{second}  cancelled")
        self.press("r")
        self.see(rf"^> +{second}  (queued|running)")
        self.press("c", "y", "q")
        self.assert_restored()

    def test_a_long_queue_is_sampled_and_a_chosen_job_outlasts_the_sample_until_it_is_deleted(self):
        self.start(pools(default="max_workers = 1;", other=""))
        self.wpctl("pause")
        self.submit("-p", "other", "echo", "elsewhere")
        batch = self.connect()
        batch.call("OpenBatch", argv=["true"])
        batch.call("AddItems", items=[str(item) for item in range(500)], last=True)
        self.open("wpctl top -p default")
        self.assertNotIn("elsewhere", self.choose(2, "Home"))
        self.press("End")
        self.assertNotRegex(self.see("^> +21  "), "^ +2  queued")
        self.press("PPage")
        self.see(r"^> +1?\d  ")
        self.press("Home", "NPage", "g", "j", "j", "Up")
        self.see("^> +3  ")
        self.call("Prioritize", priority=-1, ids=[3])
        self.see(r"^ +22  queued.*\n> +3  queued")
        self.wpctl("cancel", 3)
        until(lambda: self.call("Clean", ids=[3])["removed"])
        until(lambda: not re.search("^>", self.screen(), re.M))
        self.press("c")
        self.see("choose a job first")

    def test_the_log_follows_both_streams_as_text(self):
        self.start()
        gate = self.gate()
        job = self.submit("--shell", rf"""seq 300000; printf '\033]2;owned\a\302\233\0\377\ta\n10%%\r90%%\n'; echo oops >&2
{gate.script}; echo the end # """ + "\x1b]2;owned\a")
        self.open()
        self.choose(job, "j")
        self.press("Enter")
        self.see(r"^300000\n\\x1b]2;owned\\x07\\xc2\\x9b\\x00\\xff +a\n90%\n-- stderr.*\noops$")
        self.press("PPage", "PPage")
        self.assertNotIn("300000\n", self.see(r"^299950$"))
        self.press("End")
        gate.open()
        self.see(rf"(?s)^job {job} succeeded.*^the end$")
        self.press("q")
        self.see(rf"^> +{job}  succeeded")
        self.assertNotIn("owned", self.tmux("display", "-p", "#{pane_title}"))

    def test_the_log_of_a_payload_ends_with_its_result(self):
        self.start_puppet()
        gate = self.gate()
        job = self.give(do(f"note(log='busy \\x1b[2J'); await_gate('{gate.file.name}'); answer = {{'result': [42]}}"))
        self.open()
        self.choose(job, "j")
        self.press("l")
        self.see(r"^-- log.*\nbusy \\x1b\[2J$")
        gate.open()
        self.see(r"^-- result --\n\[42\]\n-- log")

    def test_it_survives_a_restart_a_suspension_and_a_tiny_terminal(self):
        self.start(ONE_WORKER)
        self.wpctl("pause")
        job = [self.submit("true") for _ in range(3)][-1]
        self.open()
        self.choose(job, "End")
        self.crash()
        self.see("does not answer")
        self.press("p")
        self.see("nothing was done")
        self.start()
        self.see(rf"^> +{job}  queued")
        self.press("C-z")
        self.assert_restored()
        self.press("fg", "Enter")
        self.see(rf"^> +{job}  queued")
        for columns, rows, shown in (20, 2, rf"\A> +{job}  queued"), (1, 1, r"\A.\n\Z"), (100, 30, rf"(?s)\Awpd .*^> +{job}  queued"):
            self.tmux("resize-window", "-x", columns, "-y", rows)
            self.see(shown)
        self.press("C-c")
        self.assert_restored()

    def test_an_error_that_ends_it_is_left_on_a_restored_terminal(self):
        self.start()
        self.open()
        self.see("no jobs")
        self.crash()
        self.socket.unlink()
        self.socket.symlink_to(self.socket)
        self.see("^wpctl: cannot connect")
        self.assert_restored()

    def test_without_a_keyboard_it_shows_only_the_pools(self):
        self.start(ONE_WORKER)
        gate = self.gate()
        self.submit(*gate.command)
        self.open("wpctl top </dev/null")
        self.see("1 running")
        gate.open()
        self.assertNotRegex(self.see("0 running"), "STATE|quit")

    def test_a_long_mapped_command_is_cut_so_that_its_item_shows(self):
        self.start(ONE_WORKER)
        (self.dir / "items").write_bytes(lines(["first-item", "second-item"]))
        with open(self.dir / "items") as items:
            self.spawn("map", "sh", "-c", self.gate().script, "x" * 200, "{}", "y" * 200, stdin=items)
        self.open()
        self.see(r"busy +job 1 .*\.\.\..*first-item")
        self.see(r"1  running.*\.\.\..*first-item.*\n +2  queued.*\.\.\..*second-item")


class TopOfAUser(InTmux, Shared):
    def test_refusals_about_another_users_job_show_in_the_status_line(self):
        self.start()
        job = self.submit("--shell", f"echo secret; {self.gate().script}", **self.being("ann"))
        self.running(job)
        uid, groups = USERS["bob"]
        self.open(f"setpriv --reuid {uid} --regid {uid} --groups {groups[0]} wpctl top")
        self.assertNotIn("secret", self.choose(job, "j"))
        for keys in ["l"], ["p"], ["r"], ["c", "y"]:
            self.press(*keys)
            self.see(rf"(?s)^> +{job}  running.*^[^\n]*another user's[^\n]*\nq quit")
            self.press("j")
            self.see(r"\n\nq quit")
        self.assertEqual((self.job(job)["state"], self.job(job).get("paused", False)), ("running", False))
