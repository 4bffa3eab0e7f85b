"""The sure command: its arguments, its folders, and its talk with a node."""

import json
import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE, ROOT, Node
from support import wait_for

HELLO = ROOT / "unikraft-apps/hello"
CHAIN = ROOT / "unikraft-apps/chain"
COMMANDS = ["new", "build", "up", "ps", "invoke"]

MIRROR = r"""#include <stdlib.h>
#include <string.h>
#include <sure.h>
sure_msg *sure_handle(sure_msg *request)
{
    const char *path = sure_path(request), *header = sure_query(request, "header");
    if (!strcmp(path, "/echo"))
        return request;
    if (!strcmp(path, "/crash"))
        __builtin_trap();
    const char *value = header ? sure_header(request, header) : NULL;
    sure_msg *reply = sure_printf("%s %s %zu %s", sure_method(request), path, sure_size(request),
                                  value ? value : "-");
    if (!strcmp(path, "/missing"))
        sure_set_status(reply, 404);
    return reply;
}
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test works in a folder of its own, which also holds the default state folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SURE_STATE", str(tmp_path / "state"))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)


def sure(*words, program=BUILD / "sure", **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
    return subprocess.run(
        [program, *words], stderr=subprocess.PIPE, text=True, timeout=PATIENCE, **options
    )


def write_app(folder, **sources):
    """An app with one internal function for each source."""
    folder = Path(folder)
    folder.mkdir()
    for name, text in sources.items():
        (folder / f"{name}.c").write_text(text)
    functions = {name: {"source": f"{name}.c"} for name in sources}
    (folder / "sure.yaml").write_text(json.dumps({"app": folder.name, "functions": functions}))
    return folder


def names_in(folder):
    return sorted(os.listdir(folder))


class TestArguments:
    @pytest.mark.parametrize("words", [[], ["help"], ["--help"], ["-h"]])
    def test_help_lists_the_commands(self, words):
        result = sure(*words)
        assert result.returncode == 0
        assert all(f"\n  {command} " in result.stdout for command in COMMANDS)

    @pytest.mark.parametrize("command", COMMANDS)
    def test_help_for_a_command(self, command):
        text = sure(command, "--help").stdout
        assert text.startswith(f"Usage: sure {command} ")
        assert "--state DIR" in text
        assert text == sure("help", command).stdout

    @pytest.mark.parametrize(
        ("words", "phrase"),
        [
            (["bulid"], "the nearest is 'build'"),
            (["help", "invok"], "the nearest is 'invoke'"),
            (["\x1b[2J"], r"'\u001b[2J'"),
            (["--json", "ps"], "name the command first"),
            (["up", "--lisen=a:1"], "the nearest is '--listen'"),
            (["ps", "-json"], "the nearest is '--json'"),
            (["ps", "--json=yes"], "takes no value"),
            (["build", "--out"], "needs a value"),
            (["build", "a", "b"], "unexpected argument 'b'"),
            (["new"], "sure new NAME"),
            (["new", "../a"], "not a valid app name"),
            (["new", "--", "-a"], "not a valid app name"),
            (["new", "a", "--lang", "cobol"], "choose one of c"),
            (["up", "--listen", "8080"], "HOST:PORT"),
            (["up", "--listen", ":8080"], "HOST:PORT"),
            (["up", "--listen", "::1:8080"], "[::1]:8080"),
            (["up", "--listen", "localhost:65536"], "65535"),
            (["up", "a", "b", "--app", "c"], "only one"),
            (["up", "--app", "a_b"], "not a valid app name"),
            (["up", "--domain", "a.b"], "not a valid domain name"),
            (["invoke", "a"], "APP/FUNCTION"),
            (["invoke", "a/b/c"], "not a valid function name"),
            (["invoke", "a/b", "hello"], "--data"),
            (["invoke", "a/b", "--method", "GET /"], "not a method"),
            (["invoke", "a/b", "--header", "A"], "not a header"),
            (["invoke", "a/b", "--header", "A: b\r\nC: d"], "not a header"),
            (["invoke", "a/b", "--header", "host: c.d"], "leave it out"),
        ],
    )
    def test_bad_usage(self, words, phrase):
        result = sure(*words)
        assert (result.returncode, result.stdout) == (2, "")
        assert phrase in result.stderr
        assert names_in(".") == []

    def test_lost_output_is_a_failure(self):
        with open("/dev/full", "w") as full:
            result = sure("help", stdout=full)
        assert result.returncode == 1
        assert "No space left" in result.stderr


class TestState:
    @pytest.mark.parametrize(
        ("words", "variables", "folder"),
        [
            (["--state", "a/b"], {"SURE_STATE": "c"}, "a/b"),
            ([], {"SURE_STATE": "c", "XDG_STATE_HOME": "{}/d"}, "c"),
            ([], {"SURE_STATE": "", "XDG_STATE_HOME": "{}/d"}, "d/sure"),
            ([], {"SURE_STATE": "", "XDG_STATE_HOME": "relative"}, "home/.local/state/sure"),
        ],
    )
    def test_choice_of_folder(self, monkeypatch, words, variables, folder):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(Path.cwd()))
        result = sure(*words, "build", HELLO)
        assert result.stdout == f"{Path.cwd() / folder}/images/hello/hello.img\n"
        assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700

    @pytest.mark.parametrize("words", [["ps"], ["invoke", "a/b"]])
    def test_no_node(self, words):
        absent = sure(*words)
        assert names_in(".") == []
        os.mkdir("state")
        for name in ["control.sock", "invoke.sock"]:  # as a killed node leaves them
            with socket.socket(socket.AF_UNIX) as stale:
                stale.bind(f"state/{name}")
        for result in [absent, sure(*words)]:
            assert (result.returncode, result.stdout) == (1, "")
            assert "no node is running" in result.stderr
            assert "sure up" in result.stderr


class TestNewAndBuild:
    def test_new_app_builds_cleanly_and_its_folder_is_left_alone(self):
        assert sure("new", "shop", "--lang", "c").returncode == 0
        result = sure("build", "--out", "../my images/a", cwd="shop")
        assert (result.returncode, result.stderr) == (0, "")
        assert names_in("my images/a") == ["hello.img"]
        assert names_in("shop") == ["hello.c", "sure.yaml"]
        assert names_in(".") == ["my images", "shop"]

    def test_new_never_overwrites(self):
        app = write_app("shop", hello="mine")
        result = sure("new", "shop")
        assert result.returncode == 1
        assert "exists" in result.stderr
        assert (app / "hello.c").read_text() == "mine"

    def test_compiler_error_keeps_the_old_images(self):
        app = write_app("shop", good=MIRROR, bad=MIRROR)
        assert sure("build", app, "--out", "out").returncode == 0
        before = {image: image.stat().st_ino for image in Path("out").iterdir()}
        (app / "bad.c").write_text(MIRROR.replace("__builtin_trap", "undeclared"))
        result = sure("build", app, "--out", "out")
        assert (result.returncode, result.stdout) == (1, "")
        assert "\nbad.c:10:9: error: implicit declaration" in result.stderr
        assert "shop/bad did not build" in result.stderr
        assert {image: image.stat().st_ino for image in Path("out").iterdir()} == before

    def test_missing_handler(self):
        result = sure("build", write_app("shop", empty="int nothing;\n"))
        assert result.returncode == 1
        assert "sure_handle" in result.stderr

    def test_warnings_of_two_functions_do_not_mix(self):
        noisy = MIRROR + "#warning noise\n" * 300
        result = sure("build", write_app("shop", a=noisy, b=noisy))
        assert result.returncode == 0
        order = "".join(line[0] for line in result.stderr.splitlines() if "warning: " in line)
        assert order in ("a" * 300 + "b" * 300, "b" * 300 + "a" * 300)

    def test_missing_compiler_names_its_package(self, monkeypatch, tmp_path):
        monkeypatch.setenv("PATH", str(tmp_path))
        result = sure("build", HELLO)
        assert result.returncode == 1
        assert "apt install gcc" in result.stderr

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_interrupted_build_leaves_nothing(self, monkeypatch, tmp_path, number):
        app = write_app("shop", stuck='#include "fifo"\n').resolve()
        os.mkfifo(app / "fifo")
        os.mkdir("tmp")
        monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

        def compilers():
            folders = Path("/proc").glob("[0-9]*")
            found = subprocess.run(
                ["readlink", *(folder / "cwd" for folder in folders)], capture_output=True
            )
            return found.stdout.splitlines().count(bytes(app))

        with subprocess.Popen(
            [BUILD / "sure", "build", app, "--out", "out"],
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as build:
            try:
                wait_for(lambda: compilers() >= 3)  # the sandbox's first process, gcc and its cc1
            finally:
                build.send_signal(number)
        assert build.returncode == -number
        assert compilers() == 0
        assert names_in("out") == names_in("tmp") == []


class TestUp:
    def test_new_up_invoke_ps(self):
        sure("new", "shop")
        with Node(Path("shop")) as node:
            assert node.request("/?name=you").text == "Hello, you!\n"
            assert node.command("invoke", "shop/hello").stdout == b"Hello, world!\n"
            (row,) = node.ps()
            assert (row["app"], row["function"], row["domain"]) == ("shop", "hello", "shop")
            heading, line = node.command("ps").stdout.decode().splitlines()
            table = dict(zip(heading.lower().split(), line.split(), strict=True))
            assert table.keys() >= {"state", "vmm", "gate", "requests", "calls", "errors"}
            assert (table["function"], table["pid"]) == ("hello", str(row["pid"]))
            assert line.index(table["pid"]) == heading.index("PID")

    def test_options_reach_the_node(self):
        with Node(CHAIN, options=["--app", "other", "--domain", "team", "--trusted"]) as node:
            assert "HELLO" in node.request(app="other").text
            rows = {(row["app"], row["domain"], row["gate"]) for row in node.ps()}
            assert rows == {("other", "team", "none")}

    def test_second_node_on_one_state_is_refused(self):
        with Node(HELLO) as node:
            second = node.command("up", str(CHAIN), "--listen", "127.0.0.1:0")
            assert (second.returncode, second.stdout) == (1, b"")
            assert f"already running on {node.state}" in second.stderr.decode()
            assert node.command("invoke", "hello/hello").returncode == 0

    @pytest.mark.parametrize(
        ("words", "phrase"),
        [
            ([HELLO, HELLO], "both named 'hello'"),
            ([HELLO, "--vmm", "bochs"], "bochs"),
            ([HELLO, "--gate", "garden"], "garden"),
            ([], "cannot read sure.yaml"),
        ],
    )
    def test_refused(self, words, phrase):
        result = sure("up", *words, "--listen", "127.0.0.1:0")
        assert (result.returncode, result.stdout) == (1, "")
        assert phrase in result.stderr

    def test_installed_copy_works(self, tmp_path):
        prefix = tmp_path / "my prefix"
        # -o: install what is under test, whatever configuration built it.
        subprocess.run(
            ["make", "-C", ROOT, "-o", "programs", "install", f"O={BUILD}", f"PREFIX={prefix}"],
            env={"PATH": os.environ["PATH"]},
            check=True,
        )
        program = prefix / "bin/sure"
        sure("new", "shop", program=program)
        with Node(Path("shop"), sure=program) as node:
            assert node.command("invoke", "shop/hello").stdout == b"Hello, world!\n"
            # Debug information says which sure.h the compiler read.
            assert bytes(prefix) in (node.state / "images/shop/hello.img").read_bytes()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Node(write_app(tmp_path_factory.mktemp("invoke") / "app", my_mirror=MIRROR)) as running:
        yield running


def invoke(node, *words, stdin=b""):
    return node.command("invoke", "app/my_mirror", *words, stdin=stdin)


class TestInvoke:
    @pytest.mark.parametrize(
        ("words", "stdin", "seen"),
        [
            ([], b"", "GET / 0 -"),
            ([], b"hi\n", "POST / 3 -"),
            (["--data", ""], b"unread", "POST / 0 -"),
            (["/a", "--method", "PUT", "--data", "abc"], b"", "PUT /a 3 -"),
            (["--method", "DELETE"], b"", "DELETE / 0 -"),
            (["--method", "HEAD"], b"", ""),
            (["/café au%20lait"], b"", "GET /café au lait 0 -"),
            (["?header=b", "--header", "A: 1", "--header", "B: 2"], b"", "GET / 0 2"),
            (["?header=a", "--header", "A:"], b"", "GET / 0 "),
            (["?header=content-type"], b"x", "POST / 1 -"),
            (["?header=content-type", "--header", "Content-Type: a/b"], b"x", "POST / 1 a/b"),
        ],
    )
    def test_request(self, node, words, stdin, seen):
        result = invoke(node, *words, stdin=stdin)
        assert (result.returncode, result.stdout.decode(), result.stderr) == (0, seen, b"")

    def test_body_goes_byte_for_byte(self, node):
        body = bytes(range(256)) * 12_000
        Path("body").write_bytes(body)
        assert invoke(node, "/echo", stdin=body).stdout == body
        assert invoke(node, "/echo", "--data", "@-", stdin=body).stdout == body
        assert invoke(node, "/echo", "--data", "@body").stdout == body

    def test_proxy_settings_are_ignored(self, node, monkeypatch):
        monkeypatch.setenv("all_proxy", "nonsense://")
        monkeypatch.setenv("http_proxy", "nonsense://")
        monkeypatch.setenv("no_proxy", "")
        assert invoke(node).stdout == b"GET / 0 -"

    def test_error_of_the_function_keeps_its_body(self, node):
        result = invoke(node, "/missing")
        assert (result.returncode, result.stdout) == (1, b"GET /missing 0 -")
        assert b"status 404" in result.stderr

    @pytest.mark.parametrize(
        ("words", "phrase"),
        [
            (["app/nobody"], "no function app/nobody"),
            (["app/my_mirror", "/crash"], "502: The function crashed"),
            (["app/my_mirror", "--data", "@large"], "413"),
            (["app/my_mirror", "--data", "@gone"], "cannot read the body from gone"),
        ],
    )
    def test_other_errors_stay_off_standard_output(self, node, words, phrase):
        with open("large", "wb") as large:
            large.truncate(33 << 20)
        result = node.command("invoke", *words)
        assert (result.returncode, result.stdout) == (1, b"")
        assert phrase in result.stderr.decode()
