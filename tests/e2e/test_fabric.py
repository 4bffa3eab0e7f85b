"""Clusters on DPDK, in network namespaces that Open vSwitch joins."""

import json
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from fleet import succeed
from harness.cluster import Cluster
from harness.netns import entering
from harness.node import BUILD, PATIENCE, ROOT, RunningNode
from harness.processes import gateway_of, name_of
from harness.switch import Switch
from setups import prebuilt
from shopping import BOUTIQUE, MUG, Shopper, bill, prices
from support import APPS, MIB, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


@pytest.fixture
def lab(tmp_path):
    """What scripts/cluster.sh has started, as its users reach it."""
    record = tmp_path / "record"

    def script(*words):
        command = [ROOT / "scripts/cluster.sh", "--record", record, *words]
        environment = os.environ | {"SURE_BUILD": str(BUILD)}
        return subprocess.run(command, capture_output=True, timeout=PATIENCE, env=environment)

    started = script("up")
    assert started.returncode == 0, started.stderr
    described = json.loads(record.read_text())
    try:
        yield SimpleNamespace(script=script, **described)
    finally:
        assert script("down").returncode == 0
    assert not any(name_of(node["pid"]) for node in described["nodes"].values())
    assert not Path(described["nodes"]["a"]["state"]).exists()
    assert b"is not up" in script("down").stderr


def test_the_boutique_outlives_one_of_three_nodes(lab):
    a, b, c = (RunningNode(Path(node["state"]), node["url"]) for node in lab.nodes.values())
    assert b"is already up" in lab.script("up").stderr
    succeed(a, "deploy", prebuilt(BOUTIQUE))
    for node, functions in {"b": "checkout catalog cart", "c": "frontend payment"}.items():
        for function in functions.split():
            succeed(c, "place", f"boutique/{function}", node)
    assert b"Mug" in lab.script("run", "curl", "-sf", b.url).stdout

    with entering(lab.client):
        shopper = Shopper(a)
        shopper.add(MUG, 2)
        assert prices(shopper.check_out()) == bill({MUG: 2}, "USD")
        assert {row["node"] for row in a.ps()} == {"a", "b", "c"}

        shopper.add(MUG, 3)
        os.kill(lab.nodes["b"]["pid"], signal.SIGKILL)
        shopper.node = c
        wait_for(lambda: "b" not in {row["node"] for row in c.ask("nodes")})
        wait_for(lambda: shopper.visit("/cart").status == 200)
        assert prices(shopper.check_out()) == bill({MUG: 3}, "USD")


@pytest.fixture(scope="module")
def fabric():
    with Switch() as switch:
        hosts = {"etcd": switch.host("etcd")} | {name: switch.dpdk_host(name) for name in "ab"}
        with Cluster("ab", hosts=hosts) as cluster:
            a = cluster["a"]
            succeed(a, "deploy", prebuilt(APPS / "links"))
            succeed(a, "place", "links/front", "a")
            succeed(a, "place", "links/back", "b")

            def ask(node, *request):
                with hosts["etcd"].entered():
                    return cluster[node].request(*request)

            def naps():
                return int(ask("b", "/back/count").text)

            yield SimpleNamespace(switch=switch, cluster=cluster, ask=ask, naps=naps)


def test_lost_packets_change_no_answer(fabric):
    bodies = [random.randbytes(size) for size in [MIB] * 2 + [100] * 40]
    handled = fabric.naps()
    with fabric.switch.dropping(1, "a-dpdk", "b-dpdk"), ThreadPoolExecutor(8) as threads:
        assert all(threads.map(lambda body: fabric.ask("a", "/pass", body).body == body, bodies))
        assert set(threads.map(lambda _: fabric.ask("a", "/back/nap").status, range(50))) == {200}
    assert fabric.naps() == handled + 50


@pytest.mark.parametrize("fault", ["cut", "gateway"])
def test_a_call_in_flight_fails_once_and_the_link_returns(fabric, fault):
    handled = fabric.naps()
    with ThreadPoolExecutor() as threads:
        seen = threads.submit(fabric.ask, "a", "/back/nap?ms=8000")
        wait_for(lambda: fabric.naps() == handled + 1)
        if fault == "cut":
            with fabric.switch.dropping(100, "b-dpdk"):
                assert seen.result().status == 502
        else:
            os.kill(gateway_of(fabric.cluster["b"]), signal.SIGKILL)
            assert seen.result().status == 502
    assert fabric.ask("a", "/pass", b"again").text == "again"
    assert fabric.naps() == handled + 1
