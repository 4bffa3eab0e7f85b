"""What every language does alike.

Each folder of languages/ is an app with one function, `f`, which does what c/f.c does.
"""

import errno
import http.client
import os
import subprocess

import pytest
from harness.node import BUILD, PATIENCE, ROOT, Node
from speaking import FOLDERS, serve
from support import MIB, at_once, wait_for_log

LANGUAGES = sorted(folder.name for folder in FOLDERS.iterdir() if folder.is_dir())


@pytest.fixture(scope="module", params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture(scope="module")
def node(host_setup, language):
    with serve(host_setup, language) as node:
        yield node


def test_fields_come_in_and_go_out(node):
    reply = node.request("/show?q=caf%C3%A9+au+lait", method="PUT", headers={"X-In": "1"})
    assert (reply.status, reply.text) == (201, "PUT café au lait 1")
    assert reply.headers.get_all("X-Out") == ["a", "b"]


@pytest.mark.parametrize("size", [0, 300, 2 * MIB])
def test_a_body_of_any_bytes_is_passed_on(node, size):
    body = os.urandom(size)
    assert node.request("/call?to=back", body).body == body.upper()


def test_a_failed_call_gives_its_cause(node):
    assert node.request("/call?to=nobody", b"").text == f"error {errno.ENOENT}"
    assert node.request("/call?to=other/f", b"").text == f"error {errno.EACCES}"


def test_calls_at_once_fail_apart(node):
    assert node.request("/call_all", b"tea").text == f"TEA error {errno.ENOENT}"


def test_the_store(node):
    assert node.request("/store", b"old").text == "old new k/1"


def test_an_event_reaches_its_subscriber(node):
    assert node.request("/publish", b"rain").text == "rain on news/today"


def test_a_stream(node):
    assert node.request("/stream").text == "abc"


def test_the_stream_of_a_failed_handler_does_not_look_whole(node):
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        node.request("/stream?fail=1")


def test_a_connection(node):
    assert node.request("/connect", b"tea").text == "TEA"


def test_requests_that_wait_for_each_other_keep_their_own_data(node):
    assert at_once(4, lambda n: node.request("/meet", b"%d" % n).text) == list("0123")


def test_init_reseed_environment_files_and_log(node):
    assert node.request("/surroundings").text == "1 1 grüß dich a bundled note"
    wait_for_log(node, "a printed line")


def test_a_failure_is_a_500_and_the_instance_lives_on(node):
    count, since = int(node.request("/count").text), len(node.log)
    assert node.request("/fail").status == 500
    wait_for_log(node, "failed on purpose", since)
    assert int(node.request("/count").text) == count + 1


def test_a_new_app_answers(host_setup, language, tmp_path):
    new = [BUILD / "sure", "new", "my-app", "--lang", language]
    subprocess.run(new, cwd=tmp_path, check=True, timeout=PATIENCE)
    app = tmp_path / "my-app"
    before = sorted(app.rglob("*"))
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with Node(app, options=["--vmm", host_setup.vmm], env=cache) as node:
        assert node.request("/?name=Zo%C3%AB").text == "Hello, Zoë!\n"
    assert sorted(app.rglob("*")) == before


def test_the_example_crosses_all_four(host_setup):
    with host_setup.start(ROOT / "unikraft-apps/polyglot") as node:
        reply = node.request("/", "Été: the cat, THE été, the end".encode())
    assert reply.text == '{"the": 3, "été": 2, "cat": 1, "end": 1}\n'
