"""Runs the system tests, or those whose names hold one of the arguments. They share their root file systems."""

import os
import sys

import run

if os.geteuid() != 0:
    print("The system tests need root, and were not run.")
    sys.exit(0 if "CI" in os.environ else 1)
sys.exit(run.main(1))
