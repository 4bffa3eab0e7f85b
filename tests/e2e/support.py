"""What the end-to-end tests share, beyond the node itself."""

import time
from pathlib import Path

APPS = Path(__file__).parent / "apps"


def wait_for(condition, seconds=20):
    """Returns condition() once it is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
