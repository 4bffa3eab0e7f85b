"""The example that the HTTP and boot benchmarks serve."""

from .node import ROOT

APP = ROOT / "unikraft-apps" / "hello"
BODY = "Hello, world!\n"
