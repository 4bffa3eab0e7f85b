"""Running out of things gives the documented error, and then passes."""

import fcntl
import os
import resource
import shlex
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from calling import call
from harness.node import BUILD, PATIENCE, ROOT, Node
from harness.processes import gateway_of, pool_of
from setups import prebuilt, variant
from soak.census import buffers_owned
from support import APPS, KIB, MIB, at_once, instance, sure_through, wait_for, wait_for_log

HELLO = ROOT / "unikraft-apps/hello"


def connect(node):
    return socket.create_connection(("127.0.0.1", node.port), PATIENCE)


def test_a_full_pool(host_setup):
    """Five functions hold 1 GiB each, and so all that requests from outside may use."""
    functions = {f"f{i}": {"binary": "api.img", "route": f"/{i}"} for i in range(7)}
    crowd = variant(APPS / "api", "crowd", functions)
    with host_setup.start(crowd) as node, ThreadPoolExecutor(6) as threads:

        def hoard(index):
            holding = threads.submit(node.request, f"/{index}/hoard?size={256 * MIB}&ms=4000")
            wait_for_log(node, f"crowd/f{index}: its ")
            return holding

        hoards = [hoard(index) for index in range(5)]
        refused = node.request("/6/echo", bytes(MIB))
        assert (refused.status, bool(refused.headers["Sure-Error"])) == (503, True)
        assert node.request(f"/6/format?size={MIB}").text.endswith("end")

        hoards.append(hoard(5))
        assert node.request(f"/6/format?size={MIB}").status == 500
        wait_for_log(node, "crowd/f6: its domain's pool is full")

        assert [holding.result().status for holding in hoards] == [200] * 6
        assert wait_for(lambda: node.request("/6/echo", bytes(MIB)).status == 200)


def test_what_waits_in_a_ring_counts_against_the_quota(host_setup):
    with host_setup.start(APPS / "calls") as node, ThreadPoolExecutor(1) as threads:
        threads.submit(node.request, "/single/dawdle?ms=2000")
        wait_for(lambda: (row := instance(node, "single")) and row["requests"])
        answers = at_once(40, lambda _: node.request(f"/dump?to=single&size={32 * MIB}").text)
    assert sorted(answers) == ["ENOMEM"] * 8 + ["OK"] * 32


def test_passing_messages_on_is_no_way_round_the_quota(host_setup):
    large = {"binary": "front.img", "max_body": "256MiB", "scale": {"max": 1}}
    functions = {
        "front": large | {"route": "/", "calls": ["middle"]},
        "middle": large | {"calls": ["single"], "timeout": "100ms"},
        "single": large | {"route": "/single", "concurrency": 1},
    }
    app = variant(APPS / "calls", "shedding", functions)
    with ThreadPoolExecutor(1) as threads, host_setup.start(app) as node:
        threads.submit(node.request, "/single/dawdle?ms=25000")
        wait_for(lambda: (row := instance(node, "single")) and row["requests"])
        path = f"/dump?to=middle&onwards=1&size={256 * MIB}"
        assert node.request(path).text != "EBUSY"
        # It takes nine, or more if a stall gets `middle` killed, which frees what it holds.
        assert any(node.request(path).text == "EBUSY" for _ in range(30))


def test_a_large_reply_outlasts_its_senders_drain(host_setup):
    body = bytes(200 * KIB)
    with host_setup.start(APPS / "calls") as node, ThreadPoolExecutor() as threads:
        reply = threads.submit(call, node, "back", "dawdle", body, ms=700)
        wait_for(lambda: (row := instance(node, "back")) and row["requests"])
        threads.submit(node.request, "/stall?ms=1500")
        node.command("scale", "calls/back", "0").check_returncode()
        assert len(reply.result().body) == len(body)
        wait_for(lambda: not instance(node, "back"))


def test_more_replies_than_there_is_memory_for_only_wait(host_setup):
    with host_setup.start(APPS / "calls") as node:
        for _ in range(3):
            sizes = at_once(450, lambda _: len(node.request("/bulky?ms=500").body))
            assert sizes == [60000] * 450


def test_a_caller_that_stalls_does_not_get_its_callee_killed(host_setup):
    with host_setup.start(APPS / "calls") as node, ThreadPoolExecutor(9) as threads:
        call(node, "hasty")
        callee = instance(node, "hasty")
        for _ in range(8):
            threads.submit(call, node, "hasty", "bulky", ms=300)
        wait_for(lambda: instance(node, "hasty")["requests"] == callee["requests"] + 8)
        assert node.request("/stall?ms=1500").status == 200
        assert instance(node, "hasty")["pid"] == callee["pid"]


def test_a_hang_in_init_times_out():
    comatose = {"binary": "faults.img", "route": "/", "env": {"INIT_MS": "99000"}, "timeout": "1s"}
    with Node(variant(APPS / "faults", "comatose", {"f": comatose})) as node:
        assert node.request("/fine").status == 504
        wait_for_log(node, "comatose/f was killed: sure_init did not return in time")


def test_ten_thousand_idle_and_slow_clients():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    beginnings = [b"", b"GET / HT", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf"]
    with Node(prebuilt(HELLO)) as node, ExitStack() as stack:
        clients = [stack.enter_context(connect(node)) for _ in range(10_000)]
        for index, client in enumerate(clients):
            client.sendall(beginnings[index % 3])
        assert node.request().status == 200
        clients[2].sendall(b"rest!")
        assert clients[2].recv(100).startswith(b"HTTP/1.1 200")


def test_clients_that_use_up_the_descriptors_wait_and_starve_no_function(tmp_path):
    sure = sure_through(tmp_path, "prlimit", "--nofile=64")
    with Node(prebuilt(APPS / "calls"), sure=sure) as node, ExitStack() as stack:
        early = [stack.enter_context(connect(node)) for _ in range(3)]
        with ExitStack() as crowd:
            for _ in range(80):
                crowd.enter_context(connect(node))
            late = stack.enter_context(connect(node))
            late.sendall(b"GET /stats HTTP/1.1\r\nHost: a\r\n\r\n")
            for client, route in zip(early, ["impatient", "back", "single"], strict=True):
                client.sendall(f"GET /{route}/stats HTTP/1.1\r\nHost: a\r\n\r\n".encode())
                assert client.recv(1000).startswith(b"HTTP/1.1 200")
        assert late.recv(1000).startswith(b"HTTP/1.1 200")
        assert "gateway has ended" not in node.log


def test_the_tables_of_descriptors_need_not_grow_under_load(host_setup):
    """Each doubling stops a process that has threads for milliseconds."""

    def table_size(pid):
        return int(Path(f"/proc/{pid}/status").read_text().partition("FDSize:")[2].split()[0])

    wanted = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 32768)
    with host_setup.start(HELLO) as node:
        assert min(table_size(node.process.pid), table_size(gateway_of(node))) >= wanted


def test_an_agent_without_descriptors_answers_503():
    with Node(prebuilt(HELLO), env={"SURE_BLANK_VMS": "0"}) as node:
        limits = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        assert node.request().status == 503
        wait_for_log(node, "cannot reach hello/hello: Too many open files")
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, limits)
        assert wait_for(lambda: node.request().status == 200)


def test_a_full_disk_fails_the_build_and_leaves_nothing(tmp_path):
    build = shlex.join([str(BUILD / "sure"), "build", str(HELLO), "--out", str(tmp_path)])
    folder = shlex.quote(str(tmp_path))
    script = (
        f"mount -t tmpfs -o size=64k none {folder} && ! {build} && ls -A {folder} && echo then &&"
        f" mount -o remount,size=16m {folder} && {build}"
    )
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script],
        capture_output=True,
        text=True,
    )
    assert "No space left on device" in result.stderr
    assert (result.returncode, result.stdout) == (0, f"then\n{tmp_path}/hello.img\n")


@pytest.mark.parametrize("log", ["full", "stalled"])
def test_a_log_that_cannot_be_written_stops_nothing(tmp_path, log):
    with ExitStack() as stack:
        path = "/dev/full"
        if log == "stalled":
            os.mkfifo(path := tmp_path / "fifo")
            reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, reader)
            fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        sure = sure_through(tmp_path, "sh", "-c", f'exec "$0" "$@" 2>{shlex.quote(str(path))}')
        node = stack.enter_context(Node(prebuilt(APPS / "api"), prebuilt(HELLO), sure=sure))
        for _ in range(3):
            assert node.request("/print", (b"x" * 4000 + b"\n") * 500).status == 200
            time.sleep(0.3)
        assert node.request(app="hello").status == 200


def test_clients_that_give_up_cannot_fill_the_pool_through_a_busy_function(host_setup):
    """Each leaves 16 steps on offer."""
    head = b"POST /single/stats HTTP/1.1\r\nHost: a\r\nContent-Length: 33554432\r\n\r\n"
    with host_setup.start(APPS / "calls") as node, ThreadPoolExecutor(1) as threads:
        threads.submit(node.request, "/single/dawdle?ms=25000")
        victim = wait_for(lambda: (row := instance(node, "single")) and row["requests"] and row)
        for _ in range(38):
            with connect(node) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.sendall(head + bytes(32 * MIB))
                time.sleep(0.05)
        node.request("/back/stats")
        with pool_of(node, "calls").open("rb") as pool:
            assert 100 < buffers_owned(pool.fileno()) <= 512
        os.kill(victim["pid"], signal.SIGKILL)
