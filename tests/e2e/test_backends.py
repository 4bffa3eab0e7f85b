"""Choosing a back end and a gate, and what each refuses."""

import struct
import subprocess

import pytest
from harness.node import BUILD, PATIENCE, ROOT, Node
from setups import prebuilt
from support import OWN_MOUNTS, sure_through, wait_for_log

HELLO = ROOT / "unikraft-apps/hello"


def sure_without(path, tmp_path):
    """A `sure` in a mount namespace of its own, where a file is of no use."""
    inner = f'! test -e {path} || mount --bind /dev/null {path}; exec "$0" "$@"'
    return sure_through(tmp_path, *OWN_MOUNTS, "sh", "-c", inner)


def refusal(tmp_path, *words, sure=BUILD / "sure"):
    result = subprocess.run(
        [sure, *words, "--state", tmp_path / "state"],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def refusal_to_serve(tmp_path, app, *options, **more):
    return refusal(tmp_path, "up", app, "--listen", "127.0.0.1:0", *options, **more)


def test_without_kvm_qemu_emulates_and_says_so(tmp_path):
    with Node(prebuilt(HELLO), sure=sure_without("/dev/kvm", tmp_path)) as node:
        assert node.request().text == "Hello, world!\n"
        (row,) = node.ps()
        assert (row["vmm"], row["emulated"], row["gate"]) == ("qemu", True, "mpk")
        assert node.log.count("slower") == 1 and "/dev/kvm" in node.log


@pytest.mark.parametrize("options", [["--vmm", "kvm"], ["--vmm", "qemu", "--accel", "kvm"]])
def test_kvm_is_refused_without_kvm(tmp_path, options):
    sure = sure_without("/dev/kvm", tmp_path)
    assert "/dev/kvm" in refusal_to_serve(tmp_path, HELLO, *options, sure=sure)


def test_a_missing_qemu_is_named(tmp_path):
    sure = sure_without("/usr/bin/qemu-system-x86_64", tmp_path)
    complaint = refusal_to_serve(tmp_path, HELLO, "--vmm", "qemu", sure=sure)
    assert "install the package qemu-system-x86" in complaint


def test_the_mpk_gate_is_had_or_refused_but_never_faked(tmp_path):
    with Node(prebuilt(HELLO)) as node:
        node.request()
        has_keys = node.ps()[0]["gate"] == "mpk"
    if not has_keys:
        assert "protection keys" in refusal_to_serve(tmp_path, HELLO, "--gate", "mpk")
    with Node(prebuilt(HELLO), options=["--vmm", "qemu", "--gate", "mpk"]) as node:
        node.request()
        (row,) = node.ps()
        assert row["gate"] == "mpk" and (row["emulated"] or has_keys)


def program_headers(image):
    (offset,) = struct.unpack_from("<Q", image, 32)
    (count,) = struct.unpack_from("<H", image, 56)
    return [offset + 56 * i for i in range(count)]


def with_another_abi(image):
    return image.replace(b"SURE\0\0\0\0\2\0\0\0", b"SURE\0\0\0\0\xff\0\0\0")


def with_writable_code(image):
    code = next(at for at in program_headers(image) if image[at : at + 5] == b"\1\0\0\0\5")
    return image[: code + 4] + b"\7" + image[code + 5 :]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda image: b"#!/bin/sh\n", "not an ELF file"),
        (lambda image: image.replace(b"SURE\0", b"ELSE\0"), "not a SURE image"),
        (lambda image: image[:40], "cut short"),
        (lambda image: image[: len(image) // 2], "cut short"),
        (lambda image: image[:-1], "cut short"),
        (with_another_abi, "another version of SURE's ABI"),
        (with_writable_code, "both writable and executable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_the_reason(tmp_path, damage, reason):
    (tmp_path / "bad.img").write_bytes(damage((prebuilt(HELLO) / "hello.img").read_bytes()))
    (tmp_path / "sure.yaml").write_text("{app: bad, functions: {bad: {binary: bad.img}}}")
    assert reason in refusal_to_serve(tmp_path, tmp_path)
    assert reason in refusal(tmp_path, "inspect", tmp_path / "bad.img")


def test_static_data_counts_against_memory(tmp_path):
    (tmp_path / "big.c").write_text(
        "#include <sure.h>\nchar big[8 << 20];\nsure_msg *sure_handle(sure_msg *m) { return m; }\n"
    )
    (tmp_path / "sure.yaml").write_text("{app: a, functions: {f: {source: big.c, memory: 8MiB}}}")
    assert "does not fit in its `memory`" in refusal_to_serve(tmp_path, tmp_path)


def test_a_unikraft_image_needs_trust_and_its_end_is_noticed(tmp_path):
    """A stand-in with the right headers, which powers off at once."""
    source = tmp_path / "stand-in.c"
    source.write_text(
        '#include "abi/unikraft.h"\n'
        "const struct unikraft_stamp stamp = UNIKRAFT_STAMP;\n"
        '__asm__(".text; .long 0x1badb002, 0, -0x1badb002");\n'
        '__asm__(".globl _start; _start: out %al, $0xf4");\n'
    )
    flags = [f"-I{BUILD}", f"-I{ROOT}/lib-sure", "-ffreestanding"]
    subprocess.run(["gcc", *flags, "-c", source, "-o", tmp_path / "o"], check=True)
    subprocess.run(["ld", "-n", "-Ttext=0x100000", "o", "-o", "image"], cwd=tmp_path, check=True)
    subprocess.run(["objcopy", "-O", "elf32-i386", tmp_path / "image"], check=True)
    (tmp_path / "sure.yaml").write_text("{app: a, functions: {f: {unikraft: image, route: /}}}")

    assert "--trusted" in refusal_to_serve(tmp_path, tmp_path)
    with Node(tmp_path, options=["--trusted"]) as node:
        assert node.request().status == 502
        wait_for_log(node, "a/f is failing to start")
