"""Headless Chromium, kept off the network."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = [
    "--headless",
    "--window-size=1280,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; run scripts/setup.sh test"
    return path


def chromium(profile):
    """A driver whose searches wait for their element. Use it in `with`."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    # As root, Chromium does not start with its sandbox on.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*FLAGS, *as_root, f"--user-data-dir={profile}"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    driver = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
    driver.implicitly_wait(20)
    return driver
