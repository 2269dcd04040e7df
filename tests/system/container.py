"""A booted systemd, on a throw-away layer over a tree, in a cgroup and mounts of its own."""

import os
import pathlib
import shutil
import subprocess
import tempfile

from harness import PATIENCE, until
from trees import WORK

BOOT = """
    echo $$ >"$1/cgroup.procs"
    mount -t overlay overlay -o "lowerdir=$2,upperdir=$3/upper,workdir=$3/work" "$3/root"
    [ ! -d /sys/fs/cgroup/unified ] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
    mount -t tmpfs tmpfs /run
    exec systemd-nspawn -bqD "$3/root" --register=no --keep-unit --console=read-only $4
"""


class Container:
    def __init__(self, tree, network=False):
        self.tree, self.network = tree, network
        self.layer = pathlib.Path(tempfile.mkdtemp(prefix="layer-", dir=WORK))
        for name in "upper", "work", "root":
            (self.layer / name).mkdir(0o755)
        unified = pathlib.Path("/sys/fs/cgroup/unified")
        self.cgroup = (unified if unified.exists() else unified.parent) / f"wpd-test-{os.getpid()}"
        self.nspawn = None

    def boot(self):
        self.cgroup.mkdir()
        with open(self.layer / "console", "w") as console:
            self.nspawn = subprocess.Popen(
                ["unshare", "-m", "sh", "-ec", BOOT, "-", self.cgroup, self.tree, self.layer, "" if self.network else "--private-network"],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        self.init = until(self.find_init, "systemd to start")
        self.sh("systemctl is-system-running --wait", code=None)

    def find_init(self):
        assert self.nspawn.poll() is None, (self.layer / "console").read_text()
        pid = subprocess.run(["pgrep", "-P", str(self.nspawn.pid), "-x", "systemd"], capture_output=True, text=True).stdout.strip()
        return pid and os.path.exists(f"/proc/{pid}/root/run/dbus/system_bus_socket") and pid

    def shut_down(self):
        if self.nspawn:
            self.nspawn.terminate()
            self.nspawn.wait(2 * PATIENCE)
            for directory, _, _ in os.walk(self.cgroup, topdown=False):
                os.rmdir(directory)
        self.nspawn = None

    def remove(self):
        self.sh("workpoolctl cancel --all", code=None)  # or shutting down would wait for them
        self.shut_down()
        shutil.rmtree(self.layer)

    def sh(self, script, user="root", code=0):
        """Runs the script as a service inside, and returns all that it printed. A `code` of None accepts any."""
        result = subprocess.run(
            ["nsenter", "-t", self.init, "-m", "-u", "-i", "-n", "-p", "-C", "-r", "-w", "env", "-i", "PATH=/usr/bin",
             "systemd-run", "-qPG", "--wait", f"--uid={user}", "-p", "KillMode=process", "-p", "WorkingDirectory=/tmp",
             "-E", "LC_ALL=C.UTF-8", "sh", "-e"],
            input=f"{{ {script}\n}} </dev/null", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=5 * PATIENCE)
        assert code in (None, result.returncode), f"`{script}` exited with {result.returncode}:\n{result.stdout[-4000:]}"
        return result.stdout.strip()
