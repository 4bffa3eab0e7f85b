"""sure.h and libc inside one function."""

import errno
import random
import struct
import time

import pytest
from support import APPS, KIB, MIB, at_once, instance, wait_for_log

# On both sides of a page, the copy threshold and a step of the pool.
SIZES = [0, 1, 15, 16, 17, 257, 4096, 4097, 64 * KIB, 64 * KIB + 1, 2 * MIB, 2 * MIB + 1, 5 * MIB]


@pytest.fixture(scope="module")
def node(any_setup):
    with any_setup.start(APPS / "api") as running:
        yield running


def test_a_body_comes_back_whole(node):
    for size in SIZES:
        body = random.randbytes(size)
        assert node.request("/echo", body).body == body


def test_init_runs_once_and_has_no_messages(node):
    assert [node.request("/init").text for _ in range(2)] == ["1 none"] * 2


def test_null_is_the_functions_own_500(node):
    response = node.request("/unknown")
    assert (response.status, response.headers["Sure-Error"]) == (500, None)


@pytest.mark.parametrize(
    ("query", "name", "value"),
    [
        ("a=1&b=2", "b", "2"),
        ("a=1&a=2", "a", "1"),
        ("ab=1", "a", "(absent)"),
        ("A=1", "a", "(absent)"),
        ("&&a&b=", "a", ""),
        ("a=x+y%26%3D%C3%A9=", "a", "x y&=é="),
        ("%61%20b=1", "a b", "1"),
        ("a=%zz%00%4", "a", "%zz%00%4"),
    ],
)
def test_query(node, query, name, value):
    assert node.request(f"/query?{query}", headers={"Name": name}).text == value


def test_env_is_the_manifests_and_nothing_else(node):
    values = [node.request(f"/env?name={name}").text for name in ("COLOUR", "EMPTY", "PATH")]
    assert values == ["grün = 1", "", "(absent)"]


def test_a_returned_request_has_only_the_headers_set_on_it(node):
    response = node.request("/headers", b"body", headers={"X-Given": "given"})
    assert (response.status, response.body) == (201, b"body")
    assert response.headers.get_all("One") == response.headers.get_all("Two") == ["given"]
    assert "X-Given" not in response.headers


def test_bad_headers_and_statuses_are_refused(node):
    results = [-int(word) for word in node.request("/refusals").text.split()]
    assert results == [errno.EINVAL] * 5 + [errno.EMSGSIZE]


def test_printf_makes_any_size(node):
    for size in [3, 1023, 1024, *SIZES[3:]]:
        assert node.request(f"/format?size={size}").text == "end".rjust(size)


def test_a_recycled_message_is_zeroed(node):
    for size in SIZES:
        assert node.request(f"/zeros?size={size}").body == bytes(size)


@pytest.mark.parametrize("size", [100, 60 * KIB, pytest.param(256 * MIB, marks=pytest.mark.bulk)])
def test_messages_have_a_quota_and_are_freed_on_return(node, size):
    counts = [struct.unpack("Q", node.request(f"/hoard?size={size}").body)[0] for _ in range(3)]
    assert 0 < counts[0] * size <= 1024 * MIB
    assert counts[2] >= counts[0] * 0.9
    wait_for_log(node, "messages have reached their quota")


@pytest.mark.parametrize("block", [1000, 200 * KIB])
@pytest.mark.parametrize(("route", "limit"), [("", 128), ("/small", 16)])
def test_memory_limits_malloc_but_not_messages(any_setup, route, limit, block):
    with any_setup.start(APPS / "api") as node:
        kib, message = node.request(f"{route}/exhaust?size={block}").text.split()
    assert limit * 0.97 - 3 - block / MIB < int(kib) / KIB < limit
    assert message == "message"


def test_mmap_and_realloc(node):
    assert node.request("/memory").text == "0 0"


def test_clock_random_and_maths(node):
    first, second = (node.request("/libc?n=2").text.split() for _ in range(2))
    assert abs(int(first[0]) - time.time()) < 5
    assert first[1] == "8" and first[2] != second[2]
    assert first[3:] == ["1.414", "1971"]


def test_what_is_printed_stays_text_in_the_log(node):
    node.request("/print", "é\tone\r\n\x1b[2J\0two\nsure: forged\nno newline".encode())
    wait_for_log(node, "api/api: no newline\n")
    assert "api/api: é\tone\napi/api: \\u001b[2J\\u0000two\napi/api: sure: forged\n" in node.log


def test_dprintf_reaches_the_log(node):
    node.request("/dprint")
    wait_for_log(node, "api/api: unbuffered /dprint\n")


def test_a_flood_of_output_is_cut_down(any_setup):
    with any_setup.start(APPS / "api") as node:
        began = time.monotonic()
        assert node.request("/print", (b"x" * 4000 + b"\n") * 5000).status == 200
        seconds = time.monotonic() - began
        wait_for_log(node, "lines were dropped")
        assert len(node.log) < (seconds + 2) * MIB


def test_a_missing_system_call_is_named_once(vm_setup):
    with vm_setup.start(APPS / "api") as node:
        assert [node.request("/missing").text for _ in range(2)] == ["ENOSYS"] * 2
        node.request("/print", b"after socket\n")
        wait_for_log(node, "after socket")
        assert node.log.count("is not available") == 1
        assert "the system call socket is not available" in node.log


@pytest.mark.parametrize("action", ["nap", "block"])
def test_a_sleep_is_never_short(node, action):
    began = time.monotonic()
    assert node.request(f"/{action}?ms=150").status == 200
    assert time.monotonic() - began >= 0.15


@pytest.mark.parametrize("route", ["", "/small"])
def test_each_request_keeps_its_stack_and_errno(node, route):
    """The small function has too little memory for a stack each, so some have to wait."""
    answers = at_once(100, lambda i: node.request(f"{route}/nap?own={i}&ms={300 - i}").text)
    assert answers == [f"0 {i} {i}" for i in range(100)]


def test_the_sidecar_counts(node):
    node.request("/echo")
    before = instance(node, "api")
    node.request("/echo", bytes(1000))
    node.request("/unknown")
    after = instance(node, "api")
    names = ["requests", "errors", "bytes_in", "bytes_out", "calls"]
    assert [after[name] - before[name] for name in names] == [2, 1, 1000, 1000, 0]
