"""The manual's examples, commands and links, taken from the Markdown itself."""

import contextlib
import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from harness.node import BUILD, PATIENCE, ROOT, Node
from support import wait_for

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *MANUAL, *sorted(ROOT.glob("unikraft-apps/*/README.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_of(page):
    text = page.read_text()
    for fence in FENCE.finditer(text):
        yield Block(page, text.count("\n", 0, fence.start()) + 1, *fence.groups())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def blocks_in(*languages):
    found = [block for block in BLOCKS if block.language in languages]
    assert found
    return found


def prose_of(page):
    return FENCE.sub("", page.read_text())


def run(*words, **more):
    more |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(words, stdin=subprocess.DEVNULL, timeout=PATIENCE, **more)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


# Getting started


def without_times(text):
    return re.sub(r"^\d{4}-\S+Z ", "", text, flags=re.MULTILINE)


class Reader:
    """Saves each block that begins with its file's name, and types each `$` line."""

    def __init__(self, home, setup, stack):
        self.home, self.setup, self.stack = home, setup, stack
        self.state, self.port = home / "state", 0
        self.env = os.environ | {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "SURE_STATE": str(self.state),
        }

    def follow(self, block):
        if block.language == "console":
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                self.enter(*step.split("\n", 1))
        elif block.language != "sh":  # installing, which test_install.py covers
            save(self.home / block.text.split()[1], block.text)

    def start_node(self, command, *apps):
        self.stack.close()
        assert command == ("up" if apps else "serve")
        folders = [self.home / app for app in apps]
        options = ["--vmm", self.setup.vmm, "--accel", self.setup.accel]
        self.port = self.stack.enter_context(Node(*folders, options=options, state=self.state)).port

    def enter(self, line, shown):
        if shown.startswith("ready "):
            return self.start_node(*shlex.split(line)[1:])

        def answer():
            command = line.replace(":8080", f":{self.port}")
            result = run("sh", "-c", command, cwd=self.home, env=self.env)
            assert result.returncode == 0, result.stdout
            return without_times(result.stdout)

        # On a terminal, curl shows no meter beside its output.
        line = re.sub("^curl ", "curl -sS ", line)
        if line.startswith("sure logs"):  # they lag a little
            wait_for(answer)
        assert answer() == without_times(shown), line


def test_getting_started(host_setup, tmp_path):
    with contextlib.ExitStack() as stack:
        reader = Reader(tmp_path, host_setup, stack)
        for block in blocks_of(ROOT / "docs/getting-started.md"):
            reader.follow(block)
        assert reader.port


def test_the_readme_shows_what_make_run_answers(host_setup, tmp_path):
    (shown,) = (block for block in blocks_of(README) if block.language == "console")
    reader = Reader(tmp_path, host_setup, None)
    with host_setup.start(ROOT / "unikraft-apps/chain") as node:
        reader.port = node.port
        reader.follow(shown)


# Code

# What makes a block a whole function, and the file that it goes in.
WHOLE = {
    "c": ("sure_handle(", "f.c"),
    "cpp": ("SURE_HANDLE(", "f.cpp"),
    "python": ("def handle(", "f.py"),
    "rust": ("sure::function!", "src/lib.rs"),
}
C_HEADERS = "".join(f"#include <{name}.h>\n" for name in "errno stdio stdlib string sure".split())
# What a part of a handler may take for granted.
HANDLERS = {
    "c": "int count, prices[1];\nsure_msg *sure_handle(sure_msg *request)",
    "cpp": "#include <sure.hpp>\nsure::Message handle(sure::Message request)",
}


def is_whole(block):
    return WHOLE[block.language][0] in block.text


def test_whole_functions_build_and_start(host_setup, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    app, functions = tmp_path / "examples", {}
    for block in filter(is_whole, blocks_in(*WHOLE)):
        name = f"{block.page.stem.lower()}-{block.line}"
        source = f"{name}/{WHOLE[block.language][1]}"
        save(app / source, block.text)
        if block.language == "rust":
            source = f"{name}/Cargo.toml"
            template = (BUILD / "languages/rust/template/Cargo.toml").read_text()
            save(app / source, template.replace('".sure"', '"../.sure"'))
        functions[name] = {"source": source}
    save(app / "sure.yaml", json.dumps({"app": "examples", "functions": functions}))

    options = ["--vmm", host_setup.vmm, "--accel", host_setup.accel]
    with Node(options=options) as node:
        result = node.command("deploy", app)  # which initialises each
        assert (result.returncode, result.stderr.decode()) == (0, "")


@pytest.mark.parametrize("block", [b for b in blocks_in(*WHOLE) if not is_whole(b)], ids=str)
def test_part_of_a_function_compiles(block, tmp_path):
    text = block.text
    if not re.search(r"^\{$", text, re.MULTILINE):
        text = f"{HANDLERS[block.language]}\n{{\n{text}}}\n"
    source = tmp_path / WHOLE[block.language][1]
    source.write_text(C_HEADERS + text)
    folders = [f"-I{folder}" for folder in (BUILD, BUILD / "include", ROOT / "lib-sure")]
    result = run("gcc", "-fsyntax-only", "-Werror", "-D_GNU_SOURCE", *folders, source)
    assert (result.returncode, result.stdout) == (0, "")


# Manifests


def whole_manifest(text):
    """A block that is indented shows only some functions, or some keys of one."""
    indent = len(text) - len(text.lstrip(" "))
    if indent == 4 and "source:" not in text:
        text = "    source: f.c\n" + text
    return {0: "", 2: "app: a\nfunctions:\n", 4: "app: a\nfunctions:\n  f:\n"}[indent] + text


@pytest.mark.parametrize("block", blocks_in("yaml"), ids=str)
def test_manifest_loads(block, tmp_path):
    manifest = whole_manifest(block.text)
    save(tmp_path / "sure.yaml", manifest)
    for function in yaml.safe_load(manifest)["functions"].values():
        for key in function.keys() & {"source", "files", "binary", "unikraft"}:
            for path in function[key] if isinstance(function[key], list) else [function[key]]:
                save(tmp_path / path, "")
    # The files are empty, so the build is stopped at its next step.
    result = run(BUILD / "sure", "build", "--out", "sure.yaml/out", cwd=tmp_path)
    assert result.stdout.startswith("sure: cannot write images into sure.yaml/out")


# Commands


@pytest.fixture(scope="module")
def options():
    """The long options of each command."""
    commands = json.loads(run(BUILD / "sure", "help", "--json").stdout)["commands"]
    return {c["name"]: {f"--{option['name']}" for option in c["options"]} for c in commands}


def command_lines(page):
    """The words after each `sure` in the page's shell blocks and code spans."""
    spans = [" ".join(span.split()) for span in re.findall("`([^`]+)`", prose_of(page))]
    shells = [block.text for block in blocks_of(page) if block.language in ("sh", "console")]
    text = "\n".join(spans + shells).replace("\\\n", " ")
    start = r"(?:^|^\$ |&& |\| |sudo (?:-u sure )?)(?:build/)?sure"
    for line in re.findall(start + r" ([a-z].*?)(?= +#| &| \| |$)", text, re.MULTILINE):
        yield [word.strip("[]") for word in line.split()]


def test_command_lines_use_options_that_exist(options):
    lines = [(page, words) for page in PAGES for words in command_lines(page)]
    assert len(lines) > len(PAGES)
    for page, (command, *words) in lines:
        assert command in options, page
        given = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
        for option in given - options[command]:
            assert f"  {option}, --" in run(BUILD / "sure", "help", command).stdout, (page, command)


def test_tables_of_options_and_the_command_agree(options):
    known = set().union(*options.values())
    text = "\n".join(page.read_text() for page in MANUAL)
    first_cells = re.findall(r"^\| (`--.*?) \| ", text, re.MULTILINE)
    assert set(re.findall(r"--[a-z-]+", " ".join(first_cells))) <= known
    assert known <= set(re.findall(r"--[a-z-]+", text))
    assert not [name for name in options if not re.search(rf"(sure |`){name}\b", text)]


def test_limits_are_the_defaults_of_kconfig():
    entry = r"^config (\w+)\n\tint .*\n\trange .*\n\tdefault (\d+)"
    defaults = dict(re.findall(entry, (ROOT / "Kconfig").read_text(), re.MULTILINE))
    stated = re.findall(r"([\d,]+)(?: \w+)? \(`(SURE_\w+)`\)", prose_of(ROOT / "docs/limits.md"))
    assert stated
    assert [(value.replace(",", ""), name) for value, name in stated] == [
        (defaults[name], name) for _, name in stated
    ]


# Links


def links_of(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall("^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_resolve():
    broken = [
        f"{page.relative_to(ROOT)}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links_of(page)
        if not path.exists() or anchor and anchors_of(path).count(anchor) != 1
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(MANUAL) <= {path for path, _ in links_of(README)}


def test_sources_name_pages_that_exist():
    folders = [
        "Kconfig",
        "hypervisor-agent",
        "lib-host",
        "lib-sure",
        "packaging",
        "scripts",
        "zstack",
    ]
    named = run("grep", "-rIoh", r"docs/[a-z-]*\.md", *folders, cwd=ROOT).stdout.split()
    assert named and not [name for name in named if not (ROOT / name).exists()]
