"""Carries out a plan against a fresh daemon, and records the history. It judges nothing but hangs and crashes."""

import concurrent.futures
import contextlib
import json
import os
import pathlib
import pwd
import shutil
import signal
import subprocess
import threading
import time

from harness import PATIENCE, DaemonTest, pools
from history import NEVER, Call, History, Hook, Run, token_of
from plan import ALL_PAUSED, COMMANDS, GUEST, OWNER, PAYLOADS, SPARES, STEERING, UPSETS, Step

STOP_TIMEOUT = 1  # seconds; a job that waits for a paused pool holds up a stop for all of it
GUEST_ACCOUNT, WPD_GROUP = "nobody", 7000
GATHERING = 0.02  # seconds for the copies of a step to connect; a late one only makes the race milder
MOST_CALLS = 256  # at once
SPELLINGS = {"hold": ["pause"], "release": ["resume"], "signal": ["signal", "KILL"]}


class Episode(DaemonTest):
    def __init__(self, plan):
        super().__init__()
        self.plan, self.history = plan, History(plan.settings)
        self.users = sorted({OWNER, *(step.user for step in plan.steps)})
        self.makers = {work.token: step for step in plan.steps for work in step.works}
        self.printed = {user: set() for user in self.users}  # the ids that `submit` gave
        self.pending = []
        self.clock_lock, self.daemon_lock = threading.Lock(), threading.Lock()

    def play(self):
        self.setUp()
        try:
            self.prepare()
            with concurrent.futures.ThreadPoolExecutor(MOST_CALLS) as self.threads:
                list(self.threads.map(self.client, {step.client for step in self.plan.steps}))
                self.wind_up()
            self.stop()
            self.check_sanitizers()
        except AssertionError as error:
            self.history.trouble.append(f"the daemon failed: {error}")
        finally:
            self.history.runs, self.history.hooks = self.read_notes()
            self.add_nested_calls()
            self.doCleanups()
        return self.history

    def prepare(self):
        self.script = shutil.copy(pathlib.Path(__file__).with_name("job.sh"), self.dir)
        self.notes = self.enterContext(open(self.dir / "notes", "ab", buffering=0))
        os.fchmod(self.notes.fileno(), 0o666)
        self.env["WPD_RECONNECT"] = f"{PATIENCE}s"
        self.launcher = []
        if GUEST in self.users:
            # The socket is for the group wpd, which here exists only in the daemon's own mount namespace.
            self.share_programs()
            (self.dir / "group").write_text(f"root:x:0:\nwpd:x:{WPD_GROUP}:{GUEST_ACCOUNT}\n")
            self.launcher = ["unshare", "-m", "sh", "-ec", f'mount --bind {self.dir}/group /etc/group; exec "$@"', "-"]
        self.configure(self.plan.settings)
        self.start(before=self.launcher)

    def identity(self, user):
        guest = dict(user=GUEST_ACCOUNT, group=pwd.getpwnam(GUEST_ACCOUNT).pw_gid, extra_groups=[WPD_GROUP])
        return dict(guest, program=str(self.dir / "bin/wpctl")) if user == GUEST else {}

    def configure(self, settings):
        spare = f'max_workers = {settings.max_workers}; group_limit = {settings.group_limit}; retry_delay = "10ms";'
        both = spare + f'queue_size = {settings.queue_size}; on_full = "{settings.on_full}";'
        handler = f'handler = ["{self.script}"]; user = "{pwd.getpwuid(os.geteuid()).pw_name}"; allow = ["{GUEST_ACCOUNT}"];'
        handler += f"concurrency = {settings.concurrency};"
        self.config.write_text(f"stop_timeout = {STOP_TIMEOUT};\n" + pools(**{
            COMMANDS: both, PAYLOADS: both + handler, SPARES[COMMANDS]: spare, SPARES[PAYLOADS]: spare + handler}))

    def now(self):
        with self.clock_lock:
            self.notes.write(b"\n")
            return self.notes.tell() - 1

    def client(self, number):
        for step in (step for step in self.plan.steps if step.client == number):
            time.sleep(step.think)
            if step.verb in UPSETS:
                self.upset(step)
            elif step.verb == "reload":
                with self.daemon_lock:
                    self.configure(step.settings)
                    self.perform(step)
            elif step.verb == "pause":
                self.perform(step)  # to its end, or it could come after the last resume
            elif (ids := self.pick(step)) or step.works or not step.picks:
                if step.verb == "hold":
                    self.perform(step, ids)  # likewise
                    continue
                with self.frozen(GATHERING) if step.copies > 1 else contextlib.nullcontext():
                    calls = [self.threads.submit(self.perform, step, ids) for _ in range(step.copies)]
                self.pending += calls
                concurrent.futures.wait(calls, step.linger)

    def wind_up(self):
        """Lets everything end, and then looks at all that is left."""
        self.perform(Step("list"))
        self.perform(Step("resume"))
        for user in self.users:
            self.perform(Step("release", user, flags=(ALL_PAUSED,)))
        for call in self.pending:
            call.result()
        for user in self.users:
            self.perform(Step("wait", user, flags=("--idle",)))
        if (last := self.perform(Step("list"))).code == 0:
            self.history.last_list = last
            if ids := sorted(job["id"] for job in last.records if self.is_kept(job)):
                self.perform(Step("log"), ids)

    def is_kept(self, job):
        maker = self.makers.get(token_of(job))
        return maker and maker.verb != "run"

    def pick(self, step):
        runs = [run for run in self.read_notes()[0] if (maker := self.makers.get(run.token))
                and maker.user == step.user and maker.verb != "run"]
        ids = {run.id for run in runs} | self.printed[step.user]
        if step.picks_finished:
            ids = {run.id for run in runs if run.end < NEVER} or ids
        newest_first = sorted(ids, reverse=True)
        return sorted({newest_first[back % len(newest_first)] for back in step.picks}) if newest_first else []

    @contextlib.contextmanager
    def frozen(self, seconds):
        """Calls pile up meanwhile, and then arrive together."""
        with self.daemon_lock:
            self.daemon.send_signal(signal.SIGSTOP)
            try:
                yield
                time.sleep(seconds)
            finally:
                self.daemon.send_signal(signal.SIGCONT)

    def upset(self, step):
        with self.frozen(step.linger) if step.verb == "freeze" else self.daemon_lock:
            call, began = Call(step, [step.verb, "the daemon"], [], self.now()), time.monotonic()
            self.history.calls.append(call)
            if step.verb != "freeze":
                {"stop": self.stop, "restart": self.leave, "kill": self.crash}[step.verb]()
                call.abrupt = step.verb == "kill" or time.monotonic() - began >= STOP_TIMEOUT
                self.start(before=self.launcher)
        call.end = self.now()

    def perform(self, step, ids=()):
        words, items = self.command_line(step, ids)
        shown = [word.replace(self.script, "job.sh") for word in words] + (["<", *items] if items else [])
        call = Call(step, shown + [str(step.settings)] * bool(step.settings), list(ids), self.now())
        self.history.calls.append(call)
        process = self.spawn(*words, stdin=subprocess.PIPE, **self.identity(step.user))
        try:
            call.out, call.err = process.communicate("".join(item + "\n" for item in items).encode(), PATIENCE)
            call.code, call.end = process.returncode, self.now()
        except subprocess.TimeoutExpired:
            self.history.trouble.append(f"#{self.history.calls.index(call) + 1} hangs")
            process.kill()
        if step.verb == "submit" and call.code == 0:
            self.printed[step.user].add(call.records[0]["id"])
        return call

    def command_line(self, step, ids):
        """The arguments of wpctl, and the lines of its input."""
        words = [*SPELLINGS.get(step.verb, [step.verb])]
        words += ["--json"] * (step.verb in ("submit", "list", "retry", "cancel", "clean", *STEERING)) + ["--all"] * (step.verb == "list")
        for option, value in {"-p": step.pool, "--label": step.label, "--retries": step.retries,
                              "--group": step.group, "--key": step.key, "--unique": step.unique}.items():
            words += [option, str(value)] if value else []
        words += [word for change in step.changes for word in change]
        if step.on_end:
            told = "$WPD_STATE $WPD_SUCCEEDED $WPD_UNSUCCESSFUL $WPD_JOB_ID"
            words += ["--on-end", f"echo hook {step.works[0].token} {told} >>{self.dir}/notes"]
        if not step.works:
            return [*words, *step.flags, *map(str, ids)], []
        for flag in step.flags:
            words += [flag] if not flag.startswith("--after") else [flag, ",".join(map(str, ids))] if ids else []
        items = [work.token if step.pool == COMMANDS else payload(work, step.client) for work in step.works]
        if step.verb == "map":
            return words + [self.script] * (step.pool == COMMANDS), items
        return [*words, self.script if step.pool == COMMANDS else "--payload", *items], []

    def read_notes(self):
        runs, hooks, offset = [], [], 0
        for line in (self.dir / "notes").read_text().split("\n")[:-1]:
            match line.split():
                case "start", job, attempt, token, pool:
                    runs.append(Run(int(job), int(attempt), token, pool, offset))
                case "hook", token, state, succeeded, unsuccessful, *job:
                    hooks.append(Hook(token, int(*job) or None, state, int(succeeded), int(unsuccessful), offset))
                case "finish", job, attempt, inner_code:
                    run = [run for run in runs if (run.id, run.attempt) == (int(job), int(attempt))][-1]
                    run.end, run.inner_code = offset, int(inner_code)
            offset += len(line) + 1
        return runs, hooks

    def add_nested_calls(self):
        """A job's own `wpctl run` joins the history, to be judged like any other."""
        inners = {work.token: work.inner for step in self.plan.steps for work in step.works if work.inner}
        for run in (run for run in self.history.runs if run.token in inners):
            step = Step("run", self.makers[run.token].user, pool=COMMANDS, works=(inners[run.token],))
            call = Call(step, ["run", "job.sh", step.works[0].token], [], run.begin, run.end, run.inner_code, parent=run.id)
            if call.code is not None:
                call.out, call.err = ((self.dir / f"{run.id}.{run.attempt}.{name}").read_bytes() for name in ("out", "err"))
            self.history.calls.append(call)


def payload(work, client):
    """One value, which clients spell in different ways."""
    members = {"token": work.token, "also": [1, 2]}
    return json.dumps(members) if client % 2 else json.dumps(members, sort_keys=True, separators=(",", ":"))
