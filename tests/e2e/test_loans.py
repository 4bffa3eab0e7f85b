"""Whether the DPDK carrier warns of its checksums. test_trunk.c has what a link then does."""

import os
import subprocess
from pathlib import Path

import pytest
from harness.netns import Namespace
from harness.node import BUILD, ROOT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


def test_only_a_port_without_checksum_offload_rereads_loans(tmp_path):
    source, probe = Path(__file__).with_name("loans_probe.c"), tmp_path / "probe"
    includes = [f"-I{ROOT / folder}" for folder in ("lib-host", "zstack")]
    subprocess.run(["gcc", *includes, source, "-o", probe], check=True)
    module = BUILD / "sure-dpdk.so"
    with Namespace() as host, Namespace() as other:
        host.join(other, "port")
        assert host.run(probe, module, "af_packet", "port") == "1\n"
        assert host.run(probe, module, "vdev", "net_tap,iface=tap") == "0\n"
