"""Runs the system tests, or those whose names hold one of the arguments. They share their root file systems."""

import os
import sys

import run

if os.geteuid() != 0:
    sys.exit("The system tests need root.")
sys.exit(run.main(1))
