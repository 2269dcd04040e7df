"""Runs the end-to-end tests, or those whose names hold one of the arguments. An argument -WORD leaves tests out."""

import concurrent.futures
import copy
import functools
import os
import sys
import time
import unittest


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


@functools.cache
def discover():
    return list(flatten(unittest.TestLoader().discover(sys.path[0])))


def is_slow(test):
    return getattr(getattr(test, test.id().rpartition(".")[2], None), "slow", False)


def run_one(index):
    result, began = unittest.TestResult(), time.monotonic()
    copy.copy(discover()[index]).run(result)  # a copy, so that what the test holds is freed
    problems = [f"{test}\n{trace}" for test, trace in result.errors + result.failures]
    verdict = "failed" if problems else "skipped" if result.skipped else "passed"
    return verdict, time.monotonic() - began, problems or [reason for _, reason in result.skipped]


def main(at_once):
    tests = discover()
    wanted = [word for word in sys.argv[1:] if word[0] != "-"] or [""]
    unwanted = [word[1:] for word in sys.argv[1:] if word[0] == "-"]
    chosen = [i for i, test in enumerate(tests)
              if any(word in test.id() for word in wanted) and not any(word in test.id() for word in unwanted)]
    chosen.sort(key=lambda index: not is_slow(tests[index]))
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    with concurrent.futures.ProcessPoolExecutor(at_once) as pool:
        for index, (verdict, seconds, details) in zip(chosen, pool.map(run_one, chosen)):
            counts[verdict] += 1
            print(f"{verdict:7} {seconds:5.1f} s  {tests[index].id()}", *details, sep="\n", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    # Tests spend much of their time waiting, so there are more at once than CPUs.
    sys.exit(main(len(os.sched_getaffinity(0)) + 1))
