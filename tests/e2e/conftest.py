import os

import pytest
from harness.node import Node
from setups import CHOSEN


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for node in (value for value in item.funcargs.values() if isinstance(value, Node)):
            report.sections.append(("the node's log", node.log[-2000:]))
    # CI's machine can run everything, so there a skip would hide a fault.
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


def setups_where(wanted):
    """A fixture that yields each chosen set-up for which wanted(setup) holds."""

    @pytest.fixture(scope="module", params=[name for name in CHOSEN if wanted(CHOSEN[name])])
    def fixture(request):
        setup = CHOSEN[request.param]
        if setup.obstacle():
            pytest.skip(setup.obstacle())
        return setup

    return fixture


any_setup = setups_where(lambda setup: True)
vm_setup = setups_where(lambda setup: setup.vmm != "native")
gated_setup = setups_where(lambda setup: setup.gate != "none")
gated_vm_setup = setups_where(lambda setup: setup.gate != "none" and setup.vmm != "native")
# For what the host does, which is the same on every back end.
host_setup = setups_where(lambda setup: setup == next(iter(CHOSEN.values())))
