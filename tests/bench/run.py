"""Measures wpd beside its peers, in one run. Arguments choose the groups whose names hold them."""

import os
import platform
import sys

import applications
import auto
import blocked
import commands
import daily
import handlers
import limits
import many_items
import scale
import streams
import users
from rig import Report

GROUPS = [group for module in (applications, auto, blocked, commands, daily, handlers, limits, many_items, scale, streams, users) for group in module.GROUPS]


def main():
    with open("/proc/cpuinfo") as info:
        model = next((line.split(":")[1].strip() for line in info if line.startswith("model name")), platform.machine())
    print(f"{len(os.sched_getaffinity(0))} CPUs ({model}), Linux {platform.release().split('-')[0]}\n")
    report = Report()
    for group in GROUPS:
        if any(word in f"{group.__module__}.{group.__name__}" for word in sys.argv[1:] or [""]):
            group(report)
    print(f"\n{report.met} targets met, {report.missed} missed")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
