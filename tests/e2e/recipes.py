"""Reads docs/recipes.md, so that the tests run what it says."""

import re

from harness import ROOT


def recipe(title):
    """The blocks of code in the section whose title begins so."""
    [section] = [part for part in (ROOT / "docs/recipes.md").read_text().split("\n## ") if part.startswith(title)]
    return re.findall(r"^```\w*\n(.*?)^```", section, re.S | re.M)
