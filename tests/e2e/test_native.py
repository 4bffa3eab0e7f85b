"""What only --vmm native has: a process, its keys, gdb and the sanitizers."""

import filecmp
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import setups_where
from harness.node import BUILD, PATIENCE, ROOT, Node
from setups import HOST_HAS_KEYS, prebuilt
from support import APPS, MIB, at_once, constant, instance, wait_for, wait_for_log

HELLO = ROOT / "unikraft-apps/hello"
LARGE = 100001

native_setup = setups_where(lambda setup: setup.vmm == "native")
keyed_setup = setups_where(lambda setup: setup.vmm == "native" and setup.gate == "mpk")

BUGS = r"""
#include "actions.h"

#include <limits.h>
#include <setjmp.h>

/* Leaves a frame without returning, so ASan has to know which stack it is on. */
static sure_msg *jump(sure_msg *request)
{
    jmp_buf back;
    if (!setjmp(back)) {
        sure_sleep_ms(20);
        longjmp(back, 1);
    }
    return request;
}

static sure_msg *relay(sure_msg *request)
{
    sure_set_header(request, "Action", "jump");
    sure_call("peer", request, &request);
    return request;
}

static sure_msg *after_free(sure_msg *request)
{
    char *bytes = sure_data(request);
    sure_free(request);
    return sure_printf("%d", bytes[0]);
}

static sure_msg *after_send(sure_msg *request)
{
    char *bytes = sure_data(request);
    sure_set_header(request, "Action", "unknown");
    sure_call("peer", request, NULL);
    return sure_printf("%d", bytes[0]);
}

static sure_msg *past_message(sure_msg *request)
{
    return sure_printf("%d", ((char *)sure_data(request))[sure_size(request) + 2]);
}

static sure_msg *past_stack(sure_msg *request)
{
    char local[8];
    sure_sleep_ms(1);
    memcpy(local, sure_data(request), sure_size(request));
    return sure_printf("%.8s", local);
}

static sure_msg *wild(sure_msg *request)
{
    return sure_printf("%d", *(int *)(16 * sure_size(request)));
}

static sure_msg *wrap(sure_msg *request)
{
    return sure_printf("%d", INT_MAX + (int)sure_size(request));
}

ACTIONS(ACTION(jump), ACTION(relay), ACTION(after_free), ACTION(after_send), ACTION(past_message),
        ACTION(past_stack), ACTION(wild), ACTION(wrap))
"""


def test_it_is_never_automatic_and_has_a_gate_where_there_are_keys(native_setup):
    with Node(prebuilt(HELLO)) as node:
        node.request()
        assert node.ps()[0]["vmm"] != "native"
    with Node(prebuilt(HELLO), options=["--vmm", "native"]) as node:
        node.request()
        (row,) = node.ps()
        assert (row["vmm"], row["gate"]) == ("native", "mpk" if HOST_HAS_KEYS else "none")
        assert filecmp.cmp(f"/proc/{row['pid']}/exe", prebuilt(HELLO) / "hello.img", shallow=False)
        assert "isolates nothing" in node.log


@pytest.mark.parametrize(
    ("options", "remedy"),
    [(["--vmm", "native", "--gate", "paging"], "needs a VM"), (["--sanitize"], "--vmm native")],
)
def test_options_that_do_not_go_together(options, remedy):
    with pytest.raises(RuntimeError, match=remedy):
        Node(HELLO, options=options)


def test_an_image_that_is_run_by_hand_says_what_it_is():
    image = prebuilt(HELLO) / "hello.img"
    result = subprocess.run([image], capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert "sure up --vmm native" in result.stderr


def test_an_image_holds_neither_the_runtime_nor_wrpkru():
    image = prebuilt(HELLO) / "hello.img"
    assert "gate: mpk" in subprocess.check_output([BUILD / "sure", "inspect", image], text=True)
    assert "runtime_gate" not in subprocess.check_output(["nm", image], text=True)


def test_the_runtime_and_the_pool_carry_the_key(keyed_setup):
    with keyed_setup.start(APPS / "hostile") as node:
        node.request("/fine")
        maps = Path(f"/proc/{instance(node, 'hostile')['pid']}/smaps").read_text()
        found = re.findall(r"^([0-9a-f]+)-\w+ (\S+).*?^ProtectionKey: +(\d+)", maps, re.M | re.S)
        regions = [(int(start, 16), rights, key) for start, rights, key in found]
        guarded = range(constant("GUEST_POOL"), constant("GUEST_KERNEL_POOL"))
        assert all((key == "1") == (start in guarded) for start, _, key in regions)

        writable = [start for start, rights, key in regions if key == "1" and "w" in rights]
        assert len(writable) >= 3  # the pool, the stack and the data
        for address in writable:
            assert node.request(f"/poke?address={address}").status == 502
            wait_for_log(node, f"it wrote to {address:#x}, which belongs to the runtime")


def test_a_signal_from_outside_is_no_crash(native_setup):
    with native_setup.start(HELLO) as node:
        node.request()
        os.kill(node.ps()[0]["pid"], signal.SIGSEGV)
        wait_for_log(node, "was ended by a signal: Segmentation fault")


def debug_request(node, path, folder, *commands):
    """Attaches gdb, sends a request that stops in sure_handle, then runs the commands."""
    node.request("/fine")
    attached = folder / "attached"
    script = ["break sure_handle", f"shell touch {attached}", "continue", *commands]
    words = ["gdb", "-nx", "-batch", "-p", str(instance(node, "faults")["pid"])]
    words += [word for command in script for word in ("-ex", command)]
    with ThreadPoolExecutor(1) as threads:
        gdb = threads.submit(subprocess.check_output, words, text=True, timeout=PATIENCE)
        wait_for(attached.exists, PATIENCE)
        return node.request(path, b"body"), gdb.result()


def test_gdb_holds_a_request_for_longer_than_its_timeout(native_setup, tmp_path):
    with native_setup.start(APPS / "faults", options=["--no-timeouts"]) as node:
        commands = ["backtrace", "print request->data", "shell sleep 1.5"]
        response, output = debug_request(node, "/fine?ms=1", tmp_path, *commands)
        assert (response.status, response.body) == (200, b"body")
        assert re.search(r"#0 +sure_handle \(request=.*\) at \S*faults\.c:\d+", output)
        assert re.search(r'\$1 = \w+ "body"', output)
        assert "killed" not in node.log


def test_gdb_stops_at_a_crash(native_setup, tmp_path):
    with native_setup.start(APPS / "faults", options=["--no-timeouts"]) as node:
        response, output = debug_request(node, "/wild?address=16", tmp_path, "continue", "where")
        assert response.status == 502
        assert re.search(r"SIGSEGV.*#0 .*wild \(", output, re.S)
        wait_for_log(node, "crashed: it wrote to 0x10")


@pytest.fixture(scope="module")
def sanitized(native_setup, tmp_path_factory):
    app = tmp_path_factory.mktemp("bugs")
    (app / "actions.h").write_text((APPS / "actions.h").read_text())
    (app / "bugs.c").write_text(BUGS)
    (app / "sure.yaml").write_text(
        "app: bugs\nfunctions:\n"
        "  bugs: {source: [bugs.c], route: /, calls: [peer]}\n"
        "  peer: {source: [bugs.c]}\n"
    )
    gate = ["--trusted"] if native_setup.gate == "none" else []
    with Node(app, options=["--vmm", "native", "--sanitize", *gate]) as node:
        yield node


def test_the_sanitizers_find_nothing_in_correct_code(sanitized):
    since = len(sanitized.log)
    bodies = [os.urandom(size) for size in [0, 10, 5000, LARGE, 2 * MIB, 2 * MIB + 1] * 5]
    assert at_once(len(bodies), lambda i: sanitized.request("/relay", bodies[i]).body) == bodies
    assert sanitized.log[since:] == ""


@pytest.mark.parametrize(
    ("action", "size", "finding"),
    [
        ("after_free", 10, "heap-use-after-free"),
        ("after_free", LARGE, "use-after-poison"),
        ("after_send", 10, "heap-use-after-free"),
        ("after_send", LARGE, "use-after-poison"),
        ("past_message", 10, "heap-buffer-overflow"),
        ("past_stack", 10, "stack-buffer-overflow"),
        ("wild", 1, "SEGV"),
    ],
)
def test_asan_reports_to_the_log(sanitized, action, size, finding):
    since = len(sanitized.log)
    assert sanitized.request(f"/{action}", bytes(size)).status == 502
    wait_for_log(sanitized, "bugs/bugs ended with exit status 1", since)
    report = sanitized.log[since:]
    assert re.search(f"bugs/bugs: ==\\d+==ERROR: AddressSanitizer: {finding}", report)
    assert re.search(f"in {action} \\S*bugs\\.c:\\d+", report)


def test_ubsan_reports_and_the_request_goes_on(sanitized):
    assert sanitized.request("/wrap", b"x").status == 200
    wait_for_log(sanitized, "runtime error: signed integer overflow")
