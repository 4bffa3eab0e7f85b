"""make install and make deb: what they hold works for an ordinary user, without the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE, ROOT, Node
from support import OWN_MOUNTS

NOBODY = 65534


def output(*command, **more):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **more)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def make(*words):
    # -o: take what is under test, whatever configuration built it.
    settled = ["-o", "programs", "-o", BUILD / "sure", f"O={BUILD}"]
    return output("make", "-sC", ROOT, *settled, *words, env={"PATH": os.environ["PATH"]})


@pytest.fixture(scope="module")
def public():
    """A folder that any user can enter."""
    with tempfile.TemporaryDirectory(prefix="sure-install-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def prefix(public):
    make("install", f"PREFIX={public}/my prefix")
    return public / "my prefix"


@pytest.fixture(scope="module")
def deb(public):
    return shutil.move(make("deb").splitlines()[-1], public)


@pytest.fixture(scope="module")
def commands():
    return json.loads(output(BUILD / "sure", "help", "--json"))["commands"]


def assert_newcomer_is_served(home, sure, mounts="true"):
    home.mkdir()
    leave_root = ""
    if not os.geteuid():
        os.chown(home, NOBODY, NOBODY)
        leave_root = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
    steps = f"""{mounts}; cd {shlex.quote(str(home))}; mount -t tmpfs none {shlex.quote(str(ROOT))}
        exec {leave_root} env -i PATH=/usr/bin:/bin HOME="$PWD" {shlex.quote(str(sure))} "$@" """
    wrapper = home / "as-newcomer"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*OWN_MOUNTS, "sh", "-ec", steps])} sh "$@"\n')
    wrapper.chmod(0o755)

    output(wrapper, "new", "x")
    with Node(Path("x"), sure=wrapper, state=home / "state") as node:
        assert node.request().text == "Hello, world!\n"
        assert os.stat(f"/proc/{node.process.pid}").st_uid != 0


def test_installed_copy_serves_a_newcomer(public, prefix):
    assert_newcomer_is_served(public / "home", prefix / "bin/sure")


def test_manual_is_installed(prefix):
    assert sorted(os.listdir(prefix / "share/doc/sure/docs")) == sorted(os.listdir(ROOT / "docs"))


def test_package_serves_a_newcomer(public, deb):
    output("dpkg-deb", "--extract", deb, public / "root")
    overlay = f"mount -t overlay none -o lowerdir={public}/root/usr:/usr /usr"
    assert_newcomer_is_served(public / "other home", "sure", overlay)


def test_package_names_what_it_needs(deb):
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", output("dpkg-deb", "--field", deb, "Depends")))
    assert {"libssl3", "libev4", "libseccomp2", "gcc", "libc6-dev", "bubblewrap"} <= depends
    assert "libvirt0" not in depends
    version = output("dpkg-deb", "--field", deb, "Version")
    assert output(BUILD / "sure", "--version") == f"sure {version}"


def test_uninstall_removes_its_own_files_only(tmp_path):
    for folder in ("opt/bin", "opt/share/doc/sure"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "other").touch()
    for target in ("install", "install", "uninstall"):
        make(target, f"DESTDIR={tmp_path}", "PREFIX=/opt")
    assert [path.name for path in tmp_path.rglob("*") if not path.is_dir()] == ["other"] * 2


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_owner_builds_and_root_installs(public):
    """On a checkout whose build and scripts only leave a mark."""
    checkout = public / "checkout"
    for script in (checkout / "scripts/setup.sh", checkout / "packaging/install.sh"):
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\ntouch {script.stem}.done\n")
        script.chmod(0o755)
    rules = (ROOT / "packaging/packaging.mk").read_text()
    (checkout / "Makefile").write_text(rules + "programs python:\n\ttouch $@.done\n")
    os.chown(checkout, NOBODY, NOBODY)
    env = {"PATH": os.environ["PATH"], "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    output("make", "install", "GENERATED=", cwd=checkout, env=env)
    owners = {mark.stem: mark.stat().st_uid for mark in checkout.glob("*.done")}
    assert owners == {"setup": 0, "programs": NOBODY, "python": NOBODY, "install": 0}


def test_pkg_config_builds_a_binary_function(host_setup, prefix, tmp_path):
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "sure", env=env))
    output("gcc", ROOT / "tests/e2e/apps/http/echo.c", *flags, "-o", tmp_path / "echo.img")
    manifest = {"app": "own", "functions": {"echo": {"binary": "echo.img", "route": "/"}}}
    (tmp_path / "sure.yaml").write_text(json.dumps(manifest))
    with Node(tmp_path, options=["--vmm", host_setup.vmm], sure=prefix / "bin/sure") as node:
        assert node.request("/", b"built elsewhere").text == "built elsewhere"


OWN_BUILDS = {
    "cpp": "g++ -std=c++17 -Wall -Wextra -Werror hello.cpp",
    "rust": "cargo rustc --offline --release --crate-type staticlib; gcc target/release/libhello.a",
}


@pytest.mark.parametrize("language", OWN_BUILDS)
def test_pkg_config_builds_other_languages(host_setup, prefix, tmp_path, language):
    output(prefix / "bin/sure", "new", "own", "--lang", language, cwd=tmp_path)
    app = tmp_path / "own"
    path = f"{os.environ['PATH']}:{Path.home()}/.cargo/bin"
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"), "PATH": path}
    flags = output("pkg-config", "--cflags", "--libs", "sure", env=env).strip()
    output("sh", "-ec", f"{OWN_BUILDS[language]} {flags} -o f.img", cwd=app, env=env)
    (app / "sure.yaml").write_text("{app: own, functions: {f: {binary: f.img, route: /}}}")
    with Node(app, options=["--vmm", host_setup.vmm], sure=prefix / "bin/sure") as node:
        assert node.request().text == "Hello, world!\n"


def test_unit_is_valid(prefix, commands):
    unit = prefix / "lib/systemd/system/sure.service"
    assert "sure.service" not in output("systemd-analyze", "verify", "--man=no", unit)
    output("systemd-analyze", "security", "--offline=yes", "--threshold=30", unit)
    program, command = shlex.split(re.search("ExecStart=(.*)", unit.read_text())[1])[:2]
    assert Path(program) == prefix / "bin/sure" and command in [c["name"] for c in commands]


def test_man_page_has_every_command_and_option(prefix, commands):
    env = os.environ | {"MANWIDTH": "500", "LC_ALL": "C"}
    page = output("man", "--warnings", "-l", prefix / "share/man/man1/sure.1", env=env)
    assert "warning" not in page
    for command in commands:
        assert f"sure {command['name']}" in page
        assert all(f"--{o['name']}" in page and o["help"] in page for o in command["options"])


BASH = """. "$1"; compopt() { compgen -d -- "${COMP_WORDS[-1]}"; }
    read -ra COMP_WORDS <<<"$2"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _sure sure "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
# Completion runs only in zsh's line editor, so this types at one.
ZSH = r"""zmodload zsh/zpty; export FOLDER=${1:h}; zpty shell zsh -fi
    zpty -w shell 'fpath=($FOLDER $fpath); autoload compinit; compinit -uD; bindkey -e'
    zpty -w shell 'show() { print "<$((6 * 7)) $BUFFER>"; }; zle -N show; bindkey "^B" show'
    zpty -w shell 'print ready$((6 * 7))'; zpty -r shell text '*ready42*'
    zpty -wn shell "$2"$'\t\C-b'; zpty -r shell text '*<42 *>*'; print -r -- ${text##*<42}"""


@pytest.mark.parametrize(
    ("shell", "script", "file"),
    [
        ("bash", [BASH, "bash"], "bash-completion/completions/sure"),
        ("zsh", [ZSH, "zsh"], "zsh/site-functions/_sure"),
        ("fish", ["source $argv[1]; complete -C $argv[2]"], "fish/vendor_completions.d/sure.fish"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_completion(prefix, tmp_path, shell, script, file):
    (tmp_path / "shop").mkdir()
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "xterm"}
    for line, word in {
        "sure doc": "doctor",
        "sure up --certif": "--certificates",
        "sure up --vmm q": "qemu",
        "sure up sh": "shop",
    }.items():
        plain = ["--no-config"] if shell == "fish" else []
        words = [shell, *plain, "-c", *script, prefix / "share" / file, line]
        assert word in output(*words, cwd=tmp_path, env=env)
