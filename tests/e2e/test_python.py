"""Python functions, beyond what test_languages.py asks of every language."""

import hashlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
import zipfile
from contextlib import closing
from http.client import HTTPSConnection

import pytest
from conftest import setups_where
from harness.node import BUILD, PATIENCE, Node
from harness.processes import end_instances
from outside import certify
from setups import CHOSEN
from support import APPS, MIB, at_once, wait_for_log

# A process has real system calls and another stack, but the VMs do not differ.
some_setup = setups_where(
    lambda setup: setup in [next(iter(CHOSEN.values())), CHOSEN.get("native")]
)


@pytest.fixture(scope="module")
def node(some_setup, tmp_path_factory):
    root = certify(tmp_path_factory.mktemp("authority") / "root.crt")
    served = certify(tmp_path_factory.mktemp("served") / "default.crt", "DNS:localhost", root)
    options = ["--tls", "127.0.0.1:0", "--certificates", served.parent]
    with some_setup.start(APPS / "interpreter", options=options) as node:
        node.trust = ssl.create_default_context(cafile=root)
        yield node


def probe(node, name, body=None):
    return json.loads(node.request(f"/plain/{name}", body).text)


def test_the_standard_library(node):
    assert probe(node, "library") == [
        hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 2).hex(),
        hashlib.scrypt(b"password", salt=b"salt", n=16, r=1, p=1).hex(),
        *("zlib", "lzma", "0.3", "2024-03-01 00:00:00", "xxxx", "8365", "SQLITE"),
    ]


def test_only_the_modules_that_the_manual_names_are_missing(node):
    missing = {name for name in probe(node, "unimportable") if not name.startswith("_")}
    assert missing == set(
        "antigravity audioop crypt ctypes curses distutils ensurepip idlelib lib2to3 msilib msvcrt "
        "nis nt ossaudiodev pydoc_data readline ssl tkinter turtle turtledemo venv winreg "
        "winsound".split()
    )
    assert "not available" not in node.log


def test_instances_share_the_imports_but_not_their_random_numbers(some_setup, node):
    end_instances(node)
    first = probe(node, "chance")
    end_instances(node)
    same = [a == b for a, b in zip(first, probe(node, "chance"), strict=True)]
    assert same == [some_setup.vmm == "kvm", False, False]


def test_each_request_starts_from_the_context_of_the_import(node):
    assert [node.request("/plain/context").text for _ in range(2)] == ["from the import"] * 2


@pytest.mark.parametrize("size", [10, 2 * MIB])
def test_no_view_of_a_body_works_once_that_is_given_away(node, size):
    assert probe(node, "given_away", bytes(size)) == [size, "ValueError"]


def test_a_body_is_changed_where_it_lies(node):
    assert node.request("/plain/in_place", bytes(30 * MIB)).body.endswith(b"\0!")


def test_a_request_ends_with_its_handler_but_other_messages_last(node):
    assert node.request("/plain/keep", b"body").status == 204
    assert probe(node, "use_kept") == ["ValueError", "a message of its own"]


def test_a_bare_pointer_keeps_a_body_alive(node):
    body = b" " * MIB + b"word"
    assert node.request("/plain/keep_pointer", body).body == body
    assert probe(node, "use_pointer") == [[MIB, MIB + 4]]


@pytest.mark.parametrize("limit", [1000, 50_000])
def test_deep_recursion_is_an_exception(node, limit):
    assert probe(node, f"recurse?limit={limit}") == ["RecursionError"]


def test_requests_may_wait_with_deep_stacks(node):
    texts = at_once(8, lambda n: node.request("/plain/wait_deep_down", b"%d" % n).text)
    assert texts == list("01234567")


def test_mistakes_are_exceptions(node):
    assert probe(node, "mistakes") == [
        *("ValueError", "ValueError", "ValueError", "OverflowError", "MemoryError", "TypeError"),
        *("ValueError", "PermissionError", "TypeError", "OSError", "RuntimeError"),
    ]


def test_the_collector_does_not_wait(node):
    assert probe(node, "wait_in_finalizer") == ["OSError"]


def test_a_generator_is_streamed(node):
    reply = node.request("/plain/parts")
    assert (reply.text, reply.headers["Transfer-Encoding"]) == ("one two three", "chunked")


def test_an_exception_is_logged_with_its_source_line(node):
    assert node.request("/plain/leave").status == 500
    wait_for_log(node, "SystemExit: 3")
    assert 'plain/probes.py", line' in node.log and "sys.exit(3)" in node.log


def test_flask_renders_a_bundled_template(node):
    reply = node.request("/page/%3CZo%C3%AB%3E")
    assert reply.text == "<h1>Hello, &lt;Zoë&gt;!</h1>"
    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
    head = node.request("/page/%3CZo%C3%AB%3E", method="HEAD")
    assert head.headers["Content-Length"] == str(len(reply.body))


def test_flask_sees_the_request(node):
    headers = {"Content-Type": "application/x-www-form-urlencoded", "X-User": "ann"}
    reply = node.request("/seen/a/%C3%A9?n=1&n=%26", b"f=x+y", headers=headers | {"X_User": "root"})
    assert json.loads(reply.text) == {
        "rest": "a/é",
        "args": {"n": ["1", "&"]},
        "form": {"f": "x y"},
        "url": f"{node.url}/seen/a/é",
        "client": "127.0.0.1",
        "user": "ann",
        "price": 3,
    }
    body = os.urandom(3 * MIB)
    assert node.request("/upload", body).text == hashlib.sha256(body).hexdigest()


def test_flask_knows_https(node):
    with closing(HTTPSConnection("localhost", node.tls_port, context=node.trust)) as client:
        client.request("GET", "/seen/a", headers={"Host": "shop.test"})
        assert json.load(client.getresponse())["url"] == "https://shop.test/seen/a"


def test_interleaved_requests_never_see_each_others_request_or_session(node):
    count = 12

    def visit(n):
        cookie = node.request(f"/login/user{n}").headers["Set-Cookie"].partition(";")[0]
        reply = node.request(f"/meet/{count}?name=user{n}", headers={"Cookie": cookie})
        return json.loads(reply.text)

    assert at_once(count, visit) == [
        {"names": [f"user{n}"], "threads": count} for n in range(count)
    ]


def test_requests_take_turns_at_a_lock(node):
    assert at_once(4, lambda _: node.request("/lock").text) == ["1"] * 4


def test_flask_streams_until_the_client_goes(node):
    with closing(http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)) as client:
        client.request("GET", "/events?word=tick")
        with client.getresponse() as reply:
            assert [reply.readline() for _ in range(2)] == [b"tick 0\n", b"tick 1\n"]
    wait_for_log(node, "the stream was closed")


def test_flask_logs_its_own_500(node):
    assert node.request("/fail").status == 500
    wait_for_log(node, "ZeroDivisionError")


class Project:
    """An app, and a package index that is only a folder."""

    def __init__(self, folder):
        self.app, self.index = folder / "my äpp", folder / "index"
        self.app.mkdir()
        self.index.mkdir()
        self.env = {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.index),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self.describe()
        self.write("app.py", "def handle(request): return 'fine'")

    def describe(self, **keys):
        function = {"source": ["app.py"], "route": "/", **keys}
        self.write("sure.yaml", json.dumps({"app": "project", "functions": {"f": function}}))

    def write(self, name, text):
        (self.app / name).parent.mkdir(exist_ok=True)
        (self.app / name).write_bytes(text.encode())

    def wheel(self, name, files, metadata=""):
        about = f"{name}-1.dist-info"
        files = files | {
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in files)
        with zipfile.ZipFile(self.index / f"{name}-1-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)

    def refusal(self, sure=BUILD / "sure"):
        command = [sure, "build", self.app, "--out", self.app / "out"]
        result = subprocess.run(
            command, env=os.environ | self.env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert result.returncode
        return result.stderr

    def answer(self, setup):
        with Node(self.app, options=["--vmm", setup.vmm], env=self.env) as node:
            return node.request().text


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_an_accelerator_is_left_out_and_packages_are_fetched_once(host_setup, project):
    fallback = "try:\n from ._fast import how\nexcept ImportError:\n how = 'slowly'"
    files = {"quick/__init__.py": "", "quick/util.py": fallback, "quick/_fast.abi3.so": "ELF"}
    project.wheel("quick", files, "Requires-Dist: twin\n")
    project.wheel("twin", {"twin.py": "word = ' but surely'", "twin.abi3.so": "ELF"})
    project.write("requirements.txt", "\ufeff# ours\r\n-r more/base.txt\r\n")
    project.write("more/base.txt", "quick \\\r\n >=1 ; python_version >= '3'  # pinned\r\n")
    project.write("app.py", "import quick.util as q, twin\nhandle = lambda _: q.how + twin.word")
    assert project.answer(host_setup) == "slowly but surely"
    shutil.rmtree(project.index)
    assert project.answer(host_setup) == "slowly but surely"


def test_packages_that_need_an_extension_are_refused_by_name(project):
    project.wheel("eager", {"eager/__init__.py": "from . import _c", "eager/_c.abi3.so": "ELF"})
    files = {"lazy/__init__.py": "", "lazy/image.py": "import lazy._c", "lazy/_c.abi3.so": "ELF"}
    project.wheel("lazy", files)
    project.write("requirements.txt", "eager\nlazy")
    complaint = project.refusal()
    for name in ("eager", "lazy"):
        assert f"the package '{name}' needs the native extension '{name}._c'" in complaint


@pytest.mark.parametrize("through", ["the index", "a dependency"])
def test_no_setup_py_is_run(project, tmp_path, through):
    source, mark = tmp_path / "raw-1.zip", tmp_path / "mark"
    with zipfile.ZipFile(source, "w") as archive:
        archive.writestr("raw-1/setup.py", f"open({str(mark)!r}, 'w')")
    shutil.copy(source, project.index)
    project.wheel("outer", {"outer.py": ""}, f"Requires-Dist: raw @ {source.as_uri()}\n")
    project.write("requirements.txt", "raw" if through == "the index" else "outer")
    complaint = project.refusal()
    assert "must have a wheel" in complaint and not mark.exists()
    assert ("does not come from the index" in complaint) == (through == "a dependency")


@pytest.mark.parametrize(
    "line",
    [
        "-r ../private.txt",
        "-r link.txt",
        "../index",
        "-e .",
        "own @ file:///nowhere/own-1-py3-none-any.whl",
        "own==${PRIVATE}",
        "--find-links ..",
        "own ; python_version > '3' --no-binary own",
    ],
)
def test_requirements_reach_nothing_outside_the_app(project, tmp_path, line):
    (tmp_path / "private.txt").write_text("the user's secret")
    (project.app / "link.txt").symlink_to(tmp_path / "private.txt")
    project.write("requirements.txt", line)
    complaint = project.refusal()
    assert ("leads outside" if line.startswith("-r") else "line 1: ") in complaint
    assert "secret" not in complaint


def test_a_named_entry_in_a_package(host_setup, project):
    project.write("shop/__init__.py", "WORD = b'named'")
    project.write("shop/old.py", "print 'a stray script'")
    project.write(
        "shop/web.py",
        "from . import WORD\n"
        "def build():\n"
        "    return lambda environ, start: start('200 OK', [])(WORD) or [b' entry']",
    )
    project.describe(source=["shop/web.py"], entry="build()", files=["."])
    assert project.answer(host_setup) == "named entry"


def test_mistakes_in_a_project_are_named(host_setup, project):
    project.write("app.py", "def handler(request): pass")
    with Node(project.app, options=["--vmm", host_setup.vmm]) as node:
        assert node.request().status == 502
        wait_for_log(node, "app.py has no handle(request)")
    project.write("app.py", "\ndef handle(request)")
    assert 'File "app.py", line 2' in project.refusal()
    project.describe(entry="app:app")
    assert "'app:app' is not a name" in project.refusal()
    project.write("calendar.py", "")
    project.describe(source=["calendar.py"])
    assert "hidden by the module calendar" in project.refusal()
    project.write("extra.c", "")
    project.describe(source=["app.py", "extra.c"])
    assert "mixes Python with 'extra.c'" in project.refusal()


def test_a_missing_interpreter_is_named(project, tmp_path):
    assert "'make python'" in project.refusal(shutil.copy(BUILD / "sure", tmp_path))
