import os

import pytest
from harness.node import Node
from support import GATED, SETUPS


def pytest_configure(config):
    config.addinivalue_line("markers", "no_vm: the test starts no node")


def pytest_runtest_setup(item):
    if not item.get_closest_marker("no_vm") and not os.access("/dev/kvm", os.R_OK | os.W_OK):
        # CI has /dev/kvm, so there a skip would hide a fault.
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("/dev/kvm is missing or not writable")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for node in (value for value in item.funcargs.values() if isinstance(value, Node)):
            report.sections.append(("the node's log", node.log[-2000:]))


@pytest.fixture(scope="module", params=SETUPS)
def any_setup(request):
    return SETUPS[request.param]


@pytest.fixture(scope="module", params=GATED)
def gated_setup(request):
    return GATED[request.param]
