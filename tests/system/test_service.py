"""The package and its units under a real systemd."""

import json
import shlex
import unittest

import trees
from container import Container
from harness import until
from recipes import recipe

CONFIG = "/etc/wpd/wpd.conf"
PROCESSES = "ps -eo cgroup:200,args | grep '/wpd\\(-jobs\\)\\?[.]service' | grep -v grep || :"
UPGRADE = """rm -rf new; dpkg-deb -R /srv/wpd.deb new; sed -i 's/^Version: .*/&.1/' new/DEBIAN/control
    dpkg-deb -Znone -b new new.deb; dpkg -i new.deb"""

# It prints numbered lines until /tmp/enough exists, and then how many.
COUNTER = """sh -c 'echo started >>/tmp/starts; n=0; until [ -e /tmp/enough ]; do echo $((n += 1)); sleep 0.02; done; echo $n; exit 7'"""

# It notes each SIGTERM, and needs a moment after the first.
GRACEFUL = """perl -e '$SIG{TERM} = sub { $n++ }; open F, ">", "/var/tmp/terms"; sleep 1 until $n; select undef, undef, undef, 0.3; print F $n'"""


class Service:
    suite = None

    def boot(self, network=False):
        self.container = Container(trees.tree_with_package(self.suite), network)
        self.addCleanup(self.container.remove)
        self.container.boot()
        self.sh = self.container.sh
        self.sh("printf '[Login]\\nUserStopDelaySec=0\\n' >>/etc/systemd/logind.conf")  # or a logout takes ten seconds

    def install(self):
        self.boot()
        self.sh("dpkg -i /srv/wpd.deb; useradd -mG wpd ann; useradd -mG wpd bob; useradd -m eve")

    def unit(self, name):
        return self.sh(f"systemctl show wpd --property {name} --value")

    def state(self, job):
        return json.loads(self.sh(f"wpctl show --json {job}"))["state"]

    def start_job(self, command="sleep 1000"):
        job = self.sh(f"wpctl submit {command}", "ann")
        until(lambda: self.state(job) == "running")
        return job

    def start_graceful_job(self):
        job = self.start_job(GRACEFUL)
        until(lambda: self.sh("ls /var/tmp/terms || :") == "/var/tmp/terms")
        return job

    def await_restart(self, old_pid):
        until(lambda: self.unit("MainPID") not in ("0", old_pid) and self.unit("ActiveState") == "active")

    def configure_unit(self, settings):
        self.sh(f"mkdir -p /etc/systemd/system/wpd.service.d; printf '[Service]\\n{settings}\\n' >/etc/systemd/system/wpd.service.d/test.conf\n"
                "systemctl daemon-reload")

    def restart_with_a_mistake(self):
        self.sh(f"echo 'stop_timeot = 1;' >>{CONFIG}; ! systemctl restart wpd")

    def mend(self):
        self.sh(f"sed -i /stop_timeot/d {CONFIG}")

    def assert_a_mended_file_starts(self, config, as_client, as_owner):
        """The file has the mistake stop_timeot. It is met more often than systemd's default limits allow."""
        told = as_client("for i in $(seq 25); do wpctl status || echo exit $?; done")
        self.assertEqual(told.count("did you mean stop_timeout"), 25, told)
        self.assertEqual(told.count("exit 78"), 25, told)
        as_owner(f"sed -i /stop_timeot/d {config}")
        as_client("wpctl run true")

    def assert_logging_out_spares_shared_memory(self):
        self.sh("wpctl run touch /dev/shm/anns", "ann")
        self.sh("systemd-run -qG --wait --uid=ann -p PAMName=login loginctl show-user ann")  # it fails unless she is logged in
        until(lambda: "ann" not in self.sh("loginctl list-users"))
        self.sh("test -e /dev/shm/anns")

    def save_the_nightly_recipe(self, directory, adapt=lambda unit: unit):
        """Returns the command that enables it. A backup lasts until /var/tmp/enough exists."""
        service, timer, enable = recipe("A nightly job")
        backup = "#!/bin/sh\nuntil [ -e /var/tmp/enough ]; do sleep 0.02; done; id -un; pwd\n"
        for path, text in (f"{directory}/backup.service", adapt(service)), (f"{directory}/backup.timer", timer):
            self.sh(f"printf %s {shlex.quote(text)} | install -Dm 644 /dev/stdin {path}")
        self.sh(f"printf %s {shlex.quote(backup)} | install /dev/stdin /usr/local/bin/make-backup")
        return enable

    def test_units_pages_and_package_are_clean(self):
        self.install()
        self.assertEqual(self.sh("systemd-analyze verify wpd.service wpd-jobs.service wpd.socket wpd-metrics.timer wpd-redis@x.service"), "")
        self.assertEqual(self.sh("XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify wpd.service wpd-jobs.service wpd.socket", "ann"), "")
        self.assertEqual(self.sh("lintian /srv/wpd.deb /srv/python3-wpd.deb | grep '^[EW]:' || :", "ann"), "")
        self.sh("dpkg -i /srv/python3-wpd.deb")
        self.assertEqual(self.sh("""python3 -c 'import wpd; print(wpd.Client().run(["id", "-un"]))'""", "ann"), r"b'ann\n'")
        self.sh("cd /usr/share/doc/wpd/docs; test -e recipes.md; test -e ../etc/examples/client.py; test -e ../CHANGELOG.md")
        for page in "wpd", "wpctl", "workpoolctl", "wpd.conf", "wpd-handler", "wpd-redis":
            self.assertIn("SEE ALSO", self.sh(f"man {page}"))

    def test_the_units_for_redis_and_metrics(self):
        self.install()
        self.sh("""systemd-run -u queue redis-server --requirepass s3cret --appendonly yes --appendfsync always --dir /tmp
            mkdir -p /etc/wpd/redis /etc/credstore
            echo s3cret >/etc/credstore/wpd-redis.app:names
            echo 'COMMAND=id -un -- {}' | tee /etc/wpd/redis/app:names.env >/etc/wpd/redis/no-password.env
            systemctl start wpd-redis@app:names wpd-redis@no-password""")
        until(lambda: self.sh("systemctl is-failed wpd-redis@no-password", code=None) == "failed", "it to give up")
        self.assertEqual(self.sh("systemctl show wpd-redis@no-password --property ExecMainStatus --value"), "77")
        client = "wpd-redis --stream app:names --password-file /etc/credstore/wpd-redis.app:names"
        until(lambda: " up " in self.sh(f"{client} status", code=None))
        self.assertEqual(self.sh(f"echo ann | {client} map"), "ann")
        self.assertIn('"user":"wpd-redis"', self.sh("wpctl list --all --json"))
        self.assertIn("wpd_up 1", self.sh("systemctl start wpd-metrics; cat /var/lib/prometheus/node-exporter/wpd.prom"))

    def test_fish_and_zsh_complete(self):
        self.install()
        self.assertRegex(self.sh("fish -c 'complete -C \"wpctl sub\"; complete -C \"wpctl map --kee\"'"), "submit\t.*\n--keep-order\t")
        cases = {"ma": "map", "map --kee": "--keep-order", "edit --to def": "default", "edit --no-": "--no-need",
                 "signal WI": "WINCH", "resume --state pa": "paused"}
        for typed, word in cases.items():
            self.assertEqual(self.sh(f"fish -c 'complete -C \"wpctl {typed}\"' | cut -f 1"), word)
        # Each line is completed and then echoed, which shows it without the terminal's editing.
        shown = self.sh(r"""zsh -fc 'zmodload zsh/zpty; zpty z zsh -fi; zpty -w z "autoload compinit; compinit -u; bindkey -e"
            for typed; zpty -w z "wpctl $typed$(printf "\t\001")echo \$((6 * 7)) "
            zpty -w z "echo \$((6 * 8))th"; zpty -r z line "*48th*"; print -r -- $line' zsh """ + shlex.join(cases))
        for typed, word in cases.items():
            self.assertIn(" ".join(["42 wpctl", *typed.split()[:-1], word]), shown)

    def test_two_users_and_socket_activation(self):
        self.install()
        self.assertEqual(self.sh("stat -c '%U:%G %a' /run/wpd/wpd.sock"), "root:wpd 660")
        self.sh("systemctl stop wpd.service")
        for user in "ann", "bob":
            self.assertEqual(self.sh("wpctl log -f $(wpctl submit id -un)", user), user)
        self.sh("wpctl log 1", "bob", code=77)
        self.assertIn("usermod -aG wpd", self.sh("wpctl status", "eve", code=77))
        self.assertRegex(self.sh("wpctl run cat /proc/self/cgroup", "ann"), r"0::/.*wpd-jobs.service/worker-")

        self.start_job()
        until(lambda: self.unit("StatusText").startswith("1 running, 0 queued"))
        self.sh("wpctl run false", "ann", code=1)
        entries = until(lambda: self.sh("journalctl -u wpd WPD_POOL=default -o json | grep WPD_JOB_ID || :"))
        logged = [json.loads(line) for line in entries.splitlines()]
        self.assertEqual([entry["WPD_JOB_ID"] for entry in logged], ["5"])
        self.assertEqual([entry["WPD_WORKER"][:7] for entry in logged], ["worker-"])
        self.assert_logging_out_spares_shared_memory()

    def test_a_mistake_fails_a_reload_or_a_start_aloud_until_it_is_mended(self):
        self.install()
        job = self.start_job()
        self.sh(f"sed -i 's/#max_workers = 4/max_workers = 7/' {CONFIG}; systemctl reload wpd")
        self.assertIn("max 7", self.sh("wpctl status"))
        self.sh(f"echo 'stop_timeot = 1;' >>{CONFIG}; ! systemctl reload wpd")
        until(lambda: "did you mean stop_timeout" in self.sh("journalctl -u wpd"))
        self.assertEqual(self.unit("ActiveState"), "active")
        self.assertEqual(self.state(job), "running")

        self.sh("wpctl cancel --all; systemctl stop wpd.service")
        self.assert_a_mended_file_starts(CONFIG, lambda script: self.sh(script, "ann"), self.sh)

    def test_a_job_outlives_all_that_befalls_the_daemon(self):
        self.install()
        self.configure_unit("WatchdogSec=2s\\nRestartSec=100ms")
        job = self.start_job(COUNTER)
        self.sh("systemctl kill --kill-who=main --signal=KILL wpd-jobs")
        for event in "systemctl restart wpd wpd.socket", "kill -USR2 $pid", "kill -KILL $pid", "kill -STOP $pid", UPGRADE:
            pid = self.unit("MainPID")
            self.sh(f"pid={pid}; {event}")
            self.await_restart(pid)
            self.assertEqual(self.state(job), "running", event)
        self.assertIn("Watchdog timeout", self.sh("journalctl -u wpd"))

        self.restart_with_a_mistake()
        self.assertIn("did you mean stop_timeout", self.sh("wpctl status", "ann", code=78))
        until(lambda: int(self.unit("NRestarts")) > 5)
        self.mend()
        self.await_restart("0")

        lines = self.sh(f"touch enough; wpctl log -f {job} 2>/dev/null", "ann", code=7).split()
        self.assertEqual(lines, [*map(str, range(1, len(lines))), str(len(lines) - 1)])
        self.assertEqual(self.sh("cat starts"), "started")

    def test_a_stop_and_a_shutdown_end_the_jobs_gracefully_in_every_state(self):
        def stop():
            self.sh("systemctl stop wpd.service")
            until(lambda: not self.sh(PROCESSES), "all processes to end")

        def reboot():
            self.container.shut_down()
            self.container.boot()

        def hang():  # systemd would wake a daemon that is merely stopped
            self.sh(f"echo 1 >/sys/fs/cgroup{self.unit('ControlGroup')}/cgroup.freeze")

        def restart_without_the_socket():
            self.sh("systemctl mask --runtime wpd.socket; systemctl restart wpd; systemctl unmask --runtime wpd.socket")

        def lose_the_keeper_too():
            self.sh("systemctl kill --kill-who=main --signal=KILL wpd-jobs")
            self.restart_with_a_mistake()

        self.install()
        self.sh(f"echo 'stop_timeout = 0;' >>{CONFIG}; systemctl reload wpd")
        self.configure_unit("TimeoutStopSec=1s")
        cases = [(befall, end) for end in (stop, reboot) for befall in (lambda: None, hang, self.restart_with_a_mistake)]
        for case, (befall, end) in enumerate([*cases, (lose_the_keeper_too, stop), (restart_without_the_socket, stop)]):
            job = self.start_graceful_job()
            befall()
            end()
            self.assertEqual(self.sh("cat /var/tmp/terms; rm /var/tmp/terms"), "1", case)
            self.mend()
            self.sh("systemctl start wpd")
            self.assertEqual(self.state(job), "interrupted", case)

    def test_a_stop_drains_past_systemds_own_timeout_and_a_reboot_keeps_the_queue(self):
        self.install()
        self.configure_unit("TimeoutStopSec=2s")
        job = self.start_job("sleep 6")
        self.sh("wpctl pause; wpctl submit --label later id -un; systemctl stop wpd.service")
        self.assertEqual(self.unit("Result"), "success")
        self.container.shut_down()
        self.container.boot()
        self.assertEqual(self.unit("ActiveState"), "active")
        self.assertEqual(self.state(job), "succeeded")
        self.assertEqual(self.sh("wpctl resume >/dev/null; wpctl log -f --label later"), "root")

    def test_a_nightly_timer_catches_up_and_never_overlaps(self):
        def backups():
            return [json.loads(line)["state"] for line in self.sh("wpctl list --json --label backup 2>/dev/null || :", "ann").splitlines()]

        self.install()
        self.sh(self.save_the_nightly_recipe("/etc/systemd/system"))
        self.sh("touch -d '3 days ago' /var/lib/systemd/timers/stamp-backup.timer")  # when it last elapsed
        self.container.shut_down()
        self.container.boot()
        until(lambda: backups() == ["running"])
        self.sh("systemctl start backup.service")
        self.assertEqual(backups(), ["running"])
        self.assertEqual(self.sh("touch /var/tmp/enough; wpctl log -f --label backup", "ann"), "ann\n/home/ann")
        self.sh("systemctl start backup.service")
        until(lambda: backups() == ["succeeded"] * 2)

    def test_an_upgrade_spares_a_daemon_that_it_could_harm_and_removal_keeps_the_data(self):
        self.install()
        pid = self.unit("MainPID")
        self.assertIn("Mend the configuration", self.sh(f"echo 'stop_timeot = 1;' >>{CONFIG}; {UPGRADE}; grep -q stop_timeot {CONFIG}"))
        self.assertEqual(self.unit("MainPID"), pid)
        self.mend()

        # This daemon has its jobs in its own unit, as those of 0.3.0 and earlier do.
        self.configure_unit("ExecStart=\\nExecStart=/usr/bin/wpd --delegated")
        self.sh("systemctl restart wpd; rm -r /etc/systemd/system/wpd.service.d")
        job, pid = self.start_job(), self.unit("MainPID")
        self.assertIn("a restart would end its jobs", self.sh(UPGRADE))
        self.sh("""perl -e 'require "/etc/needrestart/conf.d/wpd.conf"; %r = %{$nrconf{override_rc}};
            for $unit ("wpd.service", "wpd-jobs.service") { grep { $unit =~ $_ && !$r{$_} } keys %r or die $unit }'""")
        self.assertEqual(self.unit("MainPID"), pid)
        self.assertEqual(self.state(job), "running")

        self.sh("wpctl add 3; wpctl run true; wpctl cancel --all; systemctl stop wpd.service; systemctl start wpd")
        self.start_graceful_job()
        self.restart_with_a_mistake()
        self.assertEqual(self.sh(f"dpkg -r wpd >/dev/null 2>&1; cat /var/tmp/terms; {PROCESSES}"), "1")
        self.sh(f"test ! -L /usr/bin/wpctl; test -e {CONFIG}; test -e /var/lib/wpd/wpd.db")
        self.sh("dpkg -P wpd; test ! -e /var/lib/wpd")

    def test_it_installs_beside_wireplumber_in_either_order(self):
        self.boot()
        theirs = "dpkg --force-depends -i /srv/wireplumber.deb"
        intact = "test ! -L /usr/bin/wpctl; test -z \"$(dpkg -V wireplumber | grep wpctl)\""
        self.sh(f"{theirs}; dpkg -i /srv/wpd.deb; {intact}; workpoolctl run true; dpkg -P wpd; {intact}")
        self.sh("dpkg -i /srv/wpd.deb; dpkg -P wireplumber; wpctl run true")
        self.sh(f"{theirs}; {intact}; workpoolctl run true; dpkg -P wpd; {intact}")

    def test_a_users_own_service(self):
        self.install()
        self.sh("useradd -mu 2000 dev; systemctl start user@2000")
        own = "export XDG_RUNTIME_DIR=/run/user/2000;"
        self.sh(own + "mkdir -p ~/.config/wpd; systemctl --user start wpd.socket", "dev")

        def as_dev(script):
            return self.sh("export WPD_SOCKET=$(echo ~/.local/state/wpd/*/wpd.sock);" + script, "dev")

        self.assertRegex(self.sh(own + "wpctl --user run cat /proc/self/cgroup", "dev"),
                         "user@2000.service/.*wpd-jobs.service/worker-")
        job = as_dev("wpctl submit sleep 1000")
        pid = until(lambda: json.loads(as_dev(f"wpctl show --json {job}")).get("pid"))
        self.assertIn("1 job carried on", as_dev("wpctl daemon restart"))
        self.sh(own + "echo 'stop_timeot = 1;' >~/.config/wpd/wpd.conf; ! systemctl --user restart wpd", "dev")
        self.assertIn("did you mean stop_timeout", as_dev("! wpctl daemon restart"))
        self.sh(f"kill -0 {pid}")
        self.assertIn("stopped the 1 job", as_dev("wpctl daemon stop"))
        self.sh(f"kill -0 {pid}", code=1)
        until(lambda: "user@2000" not in self.sh(PROCESSES), "all processes to end")
        self.assert_a_mended_file_starts("~/.config/wpd/wpd.conf", as_dev, as_dev)
        self.assertIn("interrupted", as_dev(f"wpctl daemon stop; wpctl daemon start; wpctl show {job}"))
        self.sh(own + "systemctl --user reload wpd; systemctl --user stop wpd.socket wpd.service", "dev")
        self.assertIn("enable-linger", self.sh(own + "systemd-run --user -qP wpctl --user run true", "dev"))

        enable = self.save_the_nightly_recipe("~dev/.config/systemd/user", lambda unit: unit.replace("User=ann\n", "").replace("--system", "--user"))
        self.sh("chown -R dev: ~dev/.config; touch /var/tmp/enough; loginctl enable-linger dev")
        self.sh(own + enable.replace("systemctl", "systemctl --user") + "systemctl --user start backup.service", "dev")
        self.assertEqual(as_dev("wpctl log -f --label backup"), "dev\n/home/dev")

    def test_a_fresh_clone_installs_a_working_service(self):
        self.boot(network=True)
        # Without optimisation, as the package has been compiled with it already.
        self.sh("""useradd -m ann; cd ~ann; git clone -q file:///srv/wpd.git; chown -R ann: wpd
            make -C wpd -j$(nproc) CFLAGS=-fPIE deps install""")
        self.sh("systemctl start wpd; usermod -aG wpd ann")
        job, pid = self.start_job(), self.unit("MainPID")
        self.sh("make -C ~ann/wpd CFLAGS=-fPIE install")
        self.assertNotEqual(self.unit("MainPID"), pid)
        self.assertEqual(self.state(job), "running")
        self.sh("make -C ~/wpd clean", "ann")
        self.sh("rm -rf ~ann/wpd; test -e /usr/local/share/doc/wpd/docs/recipes.md")
        self.assertEqual(self.sh("wpctl run id -un", "ann"), "ann")
        self.assert_logging_out_spares_shared_memory()
        self.sh("dpkg --force-depends -i /srv/wireplumber.deb")
        self.assertNotIn("wpd", self.sh("wpctl --version", code=None))


class Debian12(Service, unittest.TestCase):
    suite = "bookworm"


class Debian13(Service, unittest.TestCase):
    suite = "trixie"

    def test_varlinkctl_introspects_submits_and_reads_the_outcome(self):
        self.install()
        call = "varlinkctl call /run/wpd/wpd.sock io.wpd.Manager."
        self.assertIn("io.wpd.Manager.Submit", self.sh("varlinkctl list-methods /run/wpd/wpd.sock io.wpd.Manager", "ann"))
        self.assertEqual(json.loads(self.sh(call + """Submit '{"argv": ["id", "-un"]}'""", "ann")), {"id": 1})
        self.assertEqual(json.loads(self.sh(call + """Wait '{"ids": [1]}'""", "ann"))["jobs"][0]["state"], "succeeded")
        self.assertEqual(json.loads(self.sh(call + """ReadOutput '{"id": 1}'""", "ann"))["stdout"]["data"], "ann\n")
