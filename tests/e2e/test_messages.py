"""Growing and cloning messages, and their fields."""

import http.client
import random

import pytest
from support import APPS, KIB, MIB

SIZES = [0, 1, 300, 64 * KIB, 64 * KIB + 1, 2 * MIB + 1]


@pytest.fixture(scope="module")
def node(host_setup):
    with host_setup.start(APPS / "messages") as running:
        yield running


def test_appends_cross_the_copy_threshold(any_setup):
    with any_setup.start(APPS / "messages") as node:
        for start, count in [(0, 3), (1, 5000), (0, 20_000), (70 * KIB, 400_000)]:
            body = random.randbytes(start)
            lines = "".join(f"{i}\n" for i in range(count)).encode()
            assert node.request(f"/lines?count={count}", body).body == body + lines


def test_a_message_takes_its_own_bytes(node):
    assert node.request("/doubled?times=20", b"abc").body == b"abc" * MIB


@pytest.mark.parametrize("start", [200, 3 * MIB])
def test_resizing_keeps_what_fits_and_adds_zeros(node, start):
    body = random.randbytes(start)
    for first in SIZES:
        for then in SIZES:
            expected = body[: min(first, then)].ljust(then, b"\0")
            assert node.request(f"/resize?first={first}&then={then}", body).body == expected


def test_a_message_grows_to_the_limit_and_no_further(node):
    assert node.request("/largest", b"a").text == f"EMSGSIZE EMSGSIZE {256 * MIB} az"


def test_a_body_that_cannot_grow_stays(node):
    response = node.request("/over_quota", b"kept")
    assert (response.headers["Error"], response.body) == ("ENOMEM", b"kept")


def test_a_clone_outlives_its_original(node):
    for size in SIZES:
        body = random.randbytes(size)
        response = node.request("/cloned", body)
        assert (response.status, response.headers["X-Set"], response.body) == (201, "first", body)


def test_added_headers_repeat_and_setting_replaces_them_all(node):
    headers = node.request("/cookies").headers
    assert (headers.get_all("Set-Cookie"), headers.get_all("X-One")) == (["a=1", "b=2"], ["a=1"])


def test_headers_are_listed_in_order(node):
    sent = {"Host": "h", "Accept-Encoding": "x", "A": "1", "X-Hidden": "old", "a": "2"}
    listed = node.request("/headers?q", headers=sent).text.split()
    assert listed == ["Host=h", "Accept-Encoding=x", "A=1", "a=2", "X-Hidden=new"]


@pytest.mark.parametrize(
    ("body", "query", "value"),
    [
        (b"a=1&b=x+y%26%C3%A9&b=3", "name=b", "x y&é"),
        (b"&&%61+b&c=", "name=a+b", ""),
        (b"ab=1&a\0=2", "name=a", "(absent)"),
        (b"", "name=a", "(absent)"),
        (b"a=%41", "name=a&cut=1", "%4"),
        (b"a=1&b=2", "name=b&cut=3", "(absent)"),
    ],
)
def test_form(node, body, query, value):
    assert node.request(f"/form?{query}", body).text == value


def test_a_large_form_is_read_in_one_pass(node):
    body = b"a&" * MIB + b"=" * MIB + b"&last=%41"
    assert node.request("/form?name=last", body).text == "A"


def test_a_form_follows_its_body_and_old_values_last(node):
    assert node.request("/form_again", b"a=old").text == "old new"


def test_the_callee_sees_what_was_set_and_nothing_older(node):
    assert node.request("/redirect?old=%26%3D+%2B%C3%A9").text.splitlines() == [
        "DELETE|/café ?%41|&= +é|&= +é|127.0.0.1",
        "DELETE|/café ?%41|&= +é|(absent)|(absent)",
    ]


def test_each_request_of_a_connection_has_its_clients_address(node):
    client = http.client.HTTPConnection("127.0.0.1", node.port, source_address=("127.0.0.2", 0))
    for _ in range(2):
        client.request("GET", "/describe", headers={"X-Forwarded-For": "192.0.2.1"})
        assert client.getresponse().read().endswith(b"|127.0.0.2")
    client.close()


def test_invoke_has_no_client(node):
    assert node.command("invoke", "messages/back", "/describe").stdout.endswith(b"|(absent)")


def test_bad_arguments(node):
    assert node.request("/refusals").text.split() == ["EINVAL"] * 9 + ["EMSGSIZE"]
