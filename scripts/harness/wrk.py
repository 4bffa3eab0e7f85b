"""HTTP load from wrk, with every reply checked."""

from pathlib import Path

from .rows import Unit
from .session import output_of

RATE = Unit("requests/s", more_is_better=True)
CHECK = Path(__file__).with_name("wrk-check.lua")


def requests_per_second(
    port: int, body: str, *, connections: int, seconds: int, scheme: str = "http"
) -> float:
    """Fails unless every reply is a 200 with this `body`."""
    load = ("-t1", f"-c{connections}", f"-d{seconds}s")
    output = output_of("wrk", *load, "-s", CHECK, f"{scheme}://127.0.0.1:{port}/", "--", body)
    return float(output.splitlines()[-1])
