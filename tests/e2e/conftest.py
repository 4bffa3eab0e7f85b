import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "no_vm: the test starts no node")


def pytest_runtest_setup(item):
    if not item.get_closest_marker("no_vm") and not os.access("/dev/kvm", os.R_OK | os.W_OK):
        # CI has /dev/kvm, so there a skip would hide a fault.
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("/dev/kvm is missing or not writable")
