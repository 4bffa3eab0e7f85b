"""The motion example, driven by real clients, with a quiet time that a test can wait for."""

import shutil
import subprocess
import time

import pytest
import yaml
from harness.examples import generator_of
from harness.node import BUILD, ROOT
from harness.processes import end_instances
from setups import prebuilt
from support import wait_for

MOTION = ROOT / "unikraft-apps/motion"
QUIET = 0.5
load = generator_of(MOTION)


@pytest.fixture(scope="module")
def node(host_setup, worker_id):
    app = shutil.copytree(
        prebuilt(MOTION), BUILD / "variants" / worker_id / "motion", dirs_exist_ok=True
    )
    manifest = yaml.safe_load((app / "sure.yaml").read_text())
    manifest["functions"]["sweeper"].update(schedule="50ms", env={"QUIET_SECONDS": QUIET})
    (app / "sure.yaml").write_text(yaml.safe_dump(manifest))
    with host_setup.start(
        app, options=["--mqtt", "127.0.0.1:0", "--coap", "127.0.0.1:0"]
    ) as running:
        yield running


@pytest.fixture
def lights(node):
    device = load.Device(node.port_of("mqtt"), "motion/", "lights/#")
    yield device
    device.client.disconnect()


def mosquitto(node, verb, *words):
    command = [f"mosquitto_{verb}", "-h", "127.0.0.1", "-p", str(node.port_of("mqtt")), "-q", "1"]
    return subprocess.check_output([*command, *words], text=True, timeout=20)


def test_a_light_goes_off_though_every_instance_has_gone(node, lights):
    began = time.monotonic()
    mosquitto(node, "pub", "-t", "motion/sensors/hall/door", "-m", "1")
    assert lights.hear() == ("lights/hall", "on")
    end_instances(node)
    assert lights.hear() == ("lights/hall", "off")
    assert time.monotonic() - began >= QUIET
    wait_for(lambda: node.request("/lights/hall").text == "off\n")
    assert mosquitto(node, "sub", "-t", "motion/lights/hall", "-C", "1") == "off\n"


def test_a_sensor_that_speaks_coap(node, lights):
    def coap(path, *words):
        url = f"coap://127.0.0.1:{node.port_of('coap')}/{path}"
        return subprocess.check_output(["coap-client-openssl", *words, url], text=True, timeout=20)

    coap("sensors/cellar/stairs", "-m", "post", "-e", "1")
    assert [lights.hear(), lights.hear()] == [("lights/cellar", "on"), ("lights/cellar", "off")]
    wait_for(lambda: coap("lights/cellar").strip() == "off")


def test_a_seeded_walk_keeps_lights_on_until_their_rooms_are_quiet(lights):
    assert load.run(lights, seed=1, motions=60, pause=0.015, quiet=QUIET) > 3


@pytest.mark.parametrize(
    "path, body, status",
    [
        ("attic/1", b"0\r\n", 200),
        ("attic/1", b"yes", 400),
        ("attic/1", b"", 400),
        ("attic", b"1", 400),
        ("attic/1/2", b"1", 400),
        ("%23/1", b"1", 400),
        ("a" * 64 + "/1", b"1", 400),
    ],
)
def test_only_a_report_of_motion_switches_a_light(node, path, body, status):
    assert node.request(f"/sensors/{path}", body).status == status
    assert node.request("/lights/attic").text == "off\n"
