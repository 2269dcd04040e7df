"""What it costs to run jobs as another user, in a cgroup."""

import os
import pathlib
import shutil

from commands import rate
from rig import BUILD, RATE, Rig, in_turn


def map_as_another_user(report):
    what = "map /bin/true as another user, in cgroups"
    roots = [pathlib.Path("/sys/fs/cgroup", name) for name in ("", "unified")]
    root = next((path for path in roots if (path / "cgroup.controllers").exists()), None)
    if os.geteuid() != 0 or not root:
        report.line(what, "", "not run: it needs root and cgroup v2", "", "", "")
        return
    cgroup = root / f"wpd-bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        # The build may lie where other users cannot reach it.
        with Rig() as plain, Rig("/var/tmp") as shared:
            plain.start("max_workers = 8;")
            shared.start("max_workers = 8;", cgroup=cgroup)
            shutil.copy(BUILD / "wpctl", shared.dir)
            shared.dir.chmod(0o755)
            shutil.chown(shared.dir / "wpd.sock", "nobody")
            nobody = "setpriv --reuid nobody --regid nogroup --init-groups ./wpctl"
            ours, theirs = in_turn(rate(shared, 5000, f"seq COUNT | {nobody} map /bin/true"),
                                   rate(plain, 5000, "seq COUNT | wpctl map /bin/true"))
            controllers = (cgroup / "cgroup.subtree_control").read_text().split()
            report.compare(what, RATE, ours, "as root, without", theirs, at_least=0.9)
            report.line(f"  controllers: {', '.join(controllers) or 'none on cgroup v2'}", "", "", "", "", "")
    finally:
        for directory, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(directory)


GROUPS = [map_as_another_user]
