"""Builds the tests' images on the host, since compiling in the lane is slow."""

from harness.node import ROOT
from setups import prebuilt
from support import APPS

for manifest in [*APPS.glob("*/sure.yaml"), *ROOT.glob("unikraft-apps/*/sure.yaml")]:
    if manifest.parent.name != "polyglot":
        prebuilt(manifest.parent)
