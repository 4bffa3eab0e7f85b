"""Builds the tests' images on the host, since compiling in the lane is slow."""

from harness.node import ROOT
from setups import prebuilt
from support import APPS

# The lane uses neither. One needs files that its own test makes, and the other every toolchain.
UNUSED = ("files", "polyglot")

for manifest in [*APPS.glob("*/sure.yaml"), *ROOT.glob("unikraft-apps/*/sure.yaml")]:
    if manifest.parent.name not in UNUSED:
        prebuilt(manifest.parent)
