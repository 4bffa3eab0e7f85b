"""HTTPS at the gateway, with curl, Python's ssl and openssl s_client."""

import http.client
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE
from harness.processes import memfds_of
from outside import certify
from support import APPS, KIB, MIB, at_once, wait_for, wait_for_log

VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
GET = b"GET /show HTTP/1.1\r\nHost: http.localhost\r\n\r\n"
SHOWN = b"show GET /show [absent]"


def openssl(*words):
    return subprocess.run(["openssl", *words], input=b"", capture_output=True, timeout=PATIENCE)


class Authority:
    """A root, and an intermediate that every chain must hold for a client to trust it."""

    def __init__(self, folder):
        self.folder = folder
        self.root = certify(folder / "root.crt")
        self.middle = certify(folder / "middle.crt", "DNS:middle", self.root)

    def issue(self, label, *hosts, key="ec", days=30):
        """The chain and the key, as bytes. The label becomes the common name."""
        leaf, secret, request = (self.folder / f"{label}.{end}" for end in ("crt", "key", "csr"))
        kind = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if key == "ec" else [key]
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)
        words = ["-noenc", "-subj", f"/CN={label}", "-addext", names, "-keyout", secret]
        openssl("req", "-newkey", *kind, *words, "-out", request).check_returncode()
        words = ["-CA", self.middle, "-CAkey", self.middle.with_suffix(".key"), "-out", leaf]
        words += ["-days", str(days), "-copy_extensions", "copy"]
        openssl("x509", "-req", "-in", request, *words).check_returncode()
        return leaf.read_bytes() + self.middle.read_bytes(), secret.read_bytes()


def put(chain_path, pair):
    chain_path.write_bytes(pair[0])
    chain_path.with_suffix(".key").write_bytes(pair[1])


def put_as_certbot(folder, name, pair, generation):
    archive = folder.parent / "archive"
    for place in (archive, folder / name):
        place.mkdir(exist_ok=True)
    for part, content in zip(("fullchain", "privkey"), pair, strict=True):
        (archive / f"{part}{generation}.pem").write_bytes(content)
        link = folder / name / f"{part}.pem"
        link.unlink(missing_ok=True)
        link.symlink_to(f"../../archive/{part}{generation}.pem")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("tls") / "my certificats é"
    folder.mkdir()
    issue = authority.issue
    put(folder / "default.crt", issue("fallback", "*.localhost", "http.localhost"))
    put(folder / "a.pem", issue("wild", "*.shop.test"))
    put(folder / "b.crt", issue("exact", "www.shop.test", "shop.test"))
    put(folder / "b-rsa.crt", issue("exact-rsa", "www.shop.test", key="rsa:2048"))
    put(folder / "c.crt", issue("expired", "old.shop.test", days=-1))
    chain, key = issue("both", "both.test")
    (folder / "both.pem").write_bytes(b"\xef\xbb\xbf" + (key + chain).replace(b"\n", b"\r\n"))
    put_as_certbot(folder, "bot", issue("bot-1", "bot.test"), 1)
    (folder / "README").write_text("certbot leaves one")
    for name in ("renewed", "cut", "mismatched", "removed"):
        put(folder / f"{name}.crt", issue(f"{name}-1", f"{name}.test"))
    return folder


@pytest.fixture(scope="module")
def node(host_setup, folder, authority):
    options = ["--tls", "127.0.0.1:0", "--certificates", folder]
    with host_setup.start(APPS / "http", APPS / "streams", options=options) as node:
        node.root = authority.root
        yield node


def client_context(node, version=None):
    context = ssl.create_default_context(cafile=node.root)
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    if version:
        context.minimum_version = context.maximum_version = version
    return context


def connect(node, host="http.localhost", context=None, **more):
    """An end without close_notify raises an error."""
    plain = socket.create_connection(("127.0.0.1", node.tls_port), PATIENCE)
    context = context or client_context(node)
    return context.wrap_socket(plain, server_hostname=host, suppress_ragged_eofs=False, **more)


def ask(client, request=GET):
    client.sendall(request)
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.read()


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(MIB), b""))


def label_for(node, host, context=None):
    context = context or client_context(node)
    context.check_hostname = False
    with connect(node, host, context) as client:
        return client.getpeercert()["subject"][0][0][1]


def gateway(node):
    children = Path(f"/proc/{node.process.pid}/task/{node.process.pid}/children").read_text()
    names = {Path(f"/proc/{pid}/comm").read_text(): int(pid) for pid in children.split()}
    return names["sure-gateway\n"]


def assert_gateway_rests(node):
    def nanoseconds():
        return int(Path(f"/proc/{gateway(node)}/schedstat").read_text().split()[0])

    def rests():
        before = nanoseconds()
        time.sleep(0.1)
        return nanoseconds() - before < 2_000_000

    wait_for(rests, 5)


class ByHand:
    """A client that decides how its records are split and joined."""

    def __init__(self, node):
        self.socket = socket.create_connection(("127.0.0.1", node.tls_port), PATIENCE)
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = client_context(node).wrap_bio(
            self.incoming, self.outgoing, server_hostname="http.localhost"
        )
        self.until_done(self.tls.do_handshake)  # its last record is still unsent

    def until_done(self, step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                if self.outgoing.pending:
                    self.socket.sendall(self.outgoing.read())
                received = self.socket.recv(MIB)
                assert received, "the connection ended without close_notify"
                self.incoming.write(received)

    def await_replies(self, count):
        text = b""
        while text.count(SHOWN) < count:
            text += (more := self.until_done(lambda: self.tls.read(MIB)))
            assert more

    def close(self):
        self.socket.close()


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_curl_echoes_a_large_body(node, version):
    body = os.urandom(20 * MIB + 1)
    command = ["curl", "-sSf", "--noproxy", "*", "--cacert", node.root, "--data-binary", "@-"]
    command += [f"--tlsv{version}", "--tls-max", version]
    command += ["--resolve", f"http.localhost:{node.tls_port}:127.0.0.1"]
    url = f"https://http.localhost:{node.tls_port}/echo"
    assert subprocess.run([*command, url], input=body, capture_output=True).stdout == body


def test_function_can_tell_https_and_no_client_can_feign_it(node):
    target = "/show?header=Sure-Scheme"
    assert node.request(target, headers={"sure-scheme": "https"}).body == SHOWN
    for claim in ("Sure-Scheme: http", "Connection: Sure-Scheme"):
        with connect(node) as client:
            request = f"GET {target} HTTP/1.1\r\nHost: x\r\n{claim}\r\n\r\n"
            assert ask(client, request.encode()) == b"show GET /show [https]"


def test_bodies_around_the_sizes_of_records(node):
    sizes = [0, 1, *(n * 16 * KIB + d for n in (1, 4, 32) for d in (-150, -1, 0, 1))]

    def echo_all(_):
        with connect(node) as client:
            for body in map(os.urandom, sizes):
                head = b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body)
                assert ask(client, head + body) == body

    at_once(4, echo_all)


@pytest.mark.parametrize(("count", "size"), [(500, 7), (200, 60 * KIB), (3, 5 * MIB)])
def test_stream_to_a_client_that_stalls(node, count, size):
    """HTTP/1.0 ends a stream by closing, so only close_notify shows that it is whole."""
    with connect(node) as client:
        request = b"GET /parts?count=%d&size=%d HTTP/1.0\r\nHost: streams.localhost\r\n\r\n"
        client.sendall(request % (count, size))
        assert_gateway_rests(node)
        body = read_to_end(client).partition(b"\r\n\r\n")[2]
    assert body == b"start" + b"".join(bytes([n % 256]) * size for n in range(count))


def test_broken_stream_gets_no_close_notify(node):
    with connect(node) as client:
        client.sendall(b"GET /back/parts?crash=1 HTTP/1.0\r\nHost: streams.localhost\r\n\r\n")
        with pytest.raises((ssl.SSLError, ConnectionResetError)):
            read_to_end(client)


def test_body_that_changes_while_it_is_written(node):
    """Records stay valid, and the length is kept."""
    size, pid = 24 * MIB, gateway(node)
    marker = os.urandom(16)
    with connect(node) as client:
        client.sendall(b"POST /echo HTTP/1.0\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % size)
        client.sendall(marker * (size // len(marker)))
        start = client.recv(KIB)
        changed = 0
        for descriptor in memfds_of(node.process.pid, "sure-pool"):
            with descriptor.open("r+b", buffering=0) as pool:
                changed += overwrite(pool.fileno(), marker)
        body = (start + read_to_end(client)).partition(b"\r\n\r\n")[2]
    assert changed and len(body) == size and body.startswith(marker) and body.endswith(b"changed!")
    assert gateway(node) == pid


def overwrite(pool, marker):
    changed = 0
    for offset in range(0, os.fstat(pool).st_size, 2 * MIB):
        if os.pread(pool, len(marker), offset) == marker:
            changed += os.pwrite(pool, b"changed!" * (2 * MIB // 8), offset)
    return changed


def test_requests_that_come_with_the_handshake_or_in_one_piece(node):
    with closing(ByHand(node)) as client:
        client.tls.write(GET)
        client.await_replies(1)
        padded = GET.replace(b"\r\n\r\n", b"\r\nPad: " + b"x" * 900 + b"\r\n\r\n")
        for count in (70, 75, 140):
            client.tls.write(padded * count)
            client.await_replies(count)


def test_half_a_record_costs_no_cpu(node):
    with closing(ByHand(node)) as client:
        client.tls.write(GET)
        client.tls.write(GET)
        records = client.outgoing.read()
        client.socket.sendall(records[:-9])
        client.await_replies(1)
        assert_gateway_rests(node)
        client.socket.sendall(records[-9:])
        client.await_replies(1)


@pytest.mark.parametrize("politely", [True, False])
def test_client_that_half_closes_gets_its_answer(node, politely):
    with closing(ByHand(node)) as client:
        client.tls.write(GET)
        if politely:
            with pytest.raises(ssl.SSLWantReadError):
                client.tls.unwrap()
        client.socket.sendall(client.outgoing.read())
        if not politely:
            client.socket.shutdown(socket.SHUT_WR)
        client.await_replies(1)
        read_to_end(client.socket)


@pytest.mark.parametrize("version", VERSIONS)
def test_session_resumes(node, version):
    context = client_context(node, version)
    with connect(node, context=context) as first:
        assert ask(first) == SHOWN and not first.session_reused
        session = first.session
    with connect(node, context=context, session=session) as second:
        assert ask(second) == SHOWN and second.session_reused


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        ("-alpn h2,http/1.1", "ALPN protocol: http/1.1"),
        ("-alpn h2", "alert no application protocol"),
        ("-tls1_1 -cipher ALL:@SECLEVEL=0", "alert protocol version"),
        ("-tls1_2 -cipher ECDHE-ECDSA-AES128-SHA", "alert handshake failure"),
        ("-tls1_2 -servername www.shop.test -cipher aRSA", "subject=CN = exact-rsa\n"),
        ("-tls1_2 -servername www.shop.test -cipher aECDSA", "subject=CN = exact\n"),
    ],
)
def test_what_is_agreed(node, words, outcome):
    result = openssl("s_client", "-connect", f"127.0.0.1:{node.tls_port}", *words.split())
    assert outcome in (result.stdout + result.stderr).decode()


def test_certificate_is_chosen_by_name(node):
    wanted = {
        "shop.test": "exact",
        "WWW.Shop.test": "exact",
        "api.shop.test": "wild",
        "old.shop.test": "wild",  # its own has expired
        "a.b.shop.test": "fallback",
        "both.test": "both",
        "bot.test": "bot-1",
        None: "fallback",
    }
    assert {host: label_for(node, host) for host in wanted} == wanted
    assert "c.crt has expired" in node.log


def test_what_is_not_tls_is_cut_off_alone(node):
    with connect(node) as bystander, closing(ByHand(node)) as damaged:
        with socket.create_connection(("127.0.0.1", node.tls_port), PATIENCE) as plain:
            plain.sendall(GET)
            assert SHOWN not in read_to_end(plain)
        damaged.tls.write(GET)
        records = damaged.outgoing.read()
        damaged.socket.sendall(records[:-1] + bytes([records[-1] ^ 1]))
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            damaged.await_replies(1)
        assert ask(bystander) == SHOWN


def test_bad_folder_stops_the_start(authority, tmp_path):
    chain, key = authority.issue("start", "start.test")
    locked = openssl("pkey", "-in", authority.folder / "start.key", "-aes128", "-passout", "pass:x")
    cases = {
        "cut": ((chain[:-200], key), "cut short"),
        "begun": ((chain + b"-----BEG", key), "cut short"),
        "empty": ((b"", key), "holds no PEM certificate"),
        "keyless": ((chain, b""), "no PEM private key"),
        "half-key": ((chain, key[:100]), "key is damaged"),
        "other": ((chain, authority.issue("other", "other.test")[1]), "another certificate"),
        "locked": ((chain, locked.stdout), "passphrase"),
        "weak": (authority.issue("weak", "weak.test", key="rsa:1024"), "too weak"),
    }

    def complaint(*options):
        command = [BUILD / "sure", "up", APPS / "http", "--state", tmp_path, *options]
        command += ["--listen", "127.0.0.1:0"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode and not result.stdout
        return result.stderr

    folder = tmp_path / "certificates"
    assert "is not HOST:PORT" in complaint("--tls", "443")
    assert "add --tls" in complaint("--certificates", folder)
    assert f"no certificate in {folder}" in complaint("--tls", "127.0.0.1:0")
    folder.mkdir()
    for name, (pair, _) in cases.items():
        put(folder / f"{name}.crt", pair)
    os.mkfifo(folder / "pipe.pem")
    (folder / "link.pem").symlink_to("nowhere")
    said = complaint("--tls", "127.0.0.1:0")
    for name, (_, phrase) in cases.items():
        assert re.search(f"/{name}.crt: .*{phrase}", said)
    assert "pipe.pem: Not a plain file" in said and "link.pem: No such file" in said


def test_changes_are_taken_up_and_broken_ones_are_not(node, folder, authority):
    def labels():
        names = ("renewed", "cut", "mismatched", "removed", "added", "bot")
        return " ".join(label_for(node, f"{name}.test") for name in names)

    issue = authority.issue
    cut, mismatched = issue("cut-2", "cut.test"), issue("mismatched-2", "mismatched.test")
    with connect(node, "removed.test") as old:
        put(folder / "renewed.crt", issue("renewed-2", "renewed.test"))
        put(folder / "added.crt", issue("added", "added.test"))
        put_as_certbot(folder, "bot", issue("bot-2", "bot.test"), 2)
        put(folder / "cut.crt", (cut[0][:-100], cut[1]))
        (folder / "mismatched.crt").write_bytes(mismatched[0])
        (folder / "removed.crt").unlink()
        expected = "renewed-2 cut-1 mismatched-1 fallback added bot-2"
        wait_for(lambda: labels() == expected)
        wait_for_log(node, "cut.crt: it is damaged or cut short")
        wait_for_log(node, "mismatched.crt: its key belongs to another")
        assert ask(old) == SHOWN

    since = len(node.log)
    os.kill(gateway(node), signal.SIGKILL)
    wait_for_log(node, "the gateway has ended", since)
    assert labels() == expected

    put(folder / "cut.crt", cut)
    (folder / "mismatched.key").write_bytes(mismatched[1])
    wait_for(lambda: labels() == "renewed-2 cut-2 mismatched-2 fallback added bot-2")

    shutil.rmtree(folder)
    wait_for_log(node, "cannot read the certificates")
    assert label_for(node, "cut.test") == "cut-2"
