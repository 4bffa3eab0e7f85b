"""What only C++ does. test_languages.py has the rest."""

import subprocess

import pytest
from harness.node import PATIENCE
from speaking import FOLDERS, serve
from support import OWN_MOUNTS, at_once, sure_through, wait_for_log


@pytest.fixture(scope="module")
def node(host_setup):
    with serve(host_setup, "cpp") as node:
        yield node


def test_a_handler_that_waits_in_a_catch_block_keeps_its_exception(node):
    assert at_once(4, lambda n: node.request("/catch", b"%d" % n).text) == list("0123")


def test_a_handler_that_waits_while_it_unwinds_counts_only_its_own(node):
    replies = at_once(4, lambda n: node.request("/unwind", b"%d" % n).text)
    assert replies == [f"{n}:010" for n in range(4)]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("/fail", "uncaught std::out_of_range: failed on purpose"),
        ("/number", "uncaught int"),
        ("/key", "uncaught sure::Error: a string with a NUL in it: Invalid argument"),
    ],
)
def test_an_uncaught_exception_is_named(node, path, line):
    assert node.request(path, b"a\0b").status == 500
    wait_for_log(node, line)


def test_the_other_fields(node):
    assert node.request("/fields", b"a=%C3%A9").text == "é 127.0.0.1 X-A=1 PUT &"


def test_c_and_cpp_sources_mix(node):
    assert node.request("/twice", b"ab").text == "abab"


def test_a_backtrace_is_demangled(node):
    assert node.request("/crash").status == 502
    wait_for_log(node, "at shop::Till::jam (f.cpp:")


def test_a_missing_compiler_is_named(tmp_path):
    hide = 'mount --bind /dev/null /usr/bin/g++; exec "$0" "$@"'
    sure = sure_through(tmp_path, *OWN_MOUNTS, "sh", "-ec", hide)
    command = [sure, "build", FOLDERS / "cpp", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1 and "apt install g++" in result.stderr
