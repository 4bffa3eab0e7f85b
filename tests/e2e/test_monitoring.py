"""Metrics, `sure top` and access logs."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.error
from urllib.parse import quote, urlsplit

import pytest
from harness.node import BUILD, PATIENCE, ROOT
from harness.processes import gateway_of
from support import wait_for, wait_for_log
from watching import METRICS, Scrape, get, metrics_url, probes, relay

PROMETHEUS = ROOT / "build/prometheus/usr/bin"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def shop(**env):
    logged = {"access_log": True, "accepts": ["other/front"]}
    single = {"scale": {"max": 1}}  # so that no call needs a new link
    troubled = {"timeout": "1500ms", "max_body": 10, "rate": "8/h"}
    return probes(
        "shop",
        front={"calls": ["back", "troubled", "logged", "flooded"], "env": env, **single},
        back={"accepts": ["other/front"], "max_body": 10},
        troubled=troubled,
        forbidden={},
        slow={},
        logged={**logged, "rate": "5/h"},
        flooded={**logged, **single},
    )


@pytest.fixture(scope="module")
def node(host_setup):
    other = probes("other", front={"calls": ["shop/back", "shop/logged", "shop/forbidden"]})
    with host_setup.start(shop(), other, options=METRICS) as started:
        yield started


def status_of(node, path, body=None, **more):
    return node.request(path, body, app="shop", **more).status


def test_each_call_counts_once_under_its_real_caller(node):
    assert status_of(node, "/back/fine") == 200
    assert relay(node, "shop", "back", times=2) == ["OK"] * 2
    assert relay(node, "other", "shop/back", times=3) == ["OK"] * 3
    assert relay(node, "other", "shop/back", "stream", count=20) == ["OK"]

    scrape = Scrape(node)
    wanted = {"http": 1, "shop/front": 2, "other/front": 4}
    assert scrape.by("caller", "requests_total", function="back") == wanted
    assert scrape.by("caller", "request_duration_seconds_count", function="back") == wanted


def test_domain_cannot_add_to_the_numbers_of_another(node):
    assert relay(node, "other", "shop/forbidden", times=2) == ["EACCES"] * 2
    assert relay(node, "shop", "forbidden") == ["EACCES"]

    scrape = Scrape(node)
    assert scrape.by("caller", "requests_total", function="forbidden", outcome="denied") == {
        "shop/front": 1
    }
    assert scrape.by("app", "unsent_calls_total") == {"other": 2}


def test_errors_of_the_platform_count(node):
    big = b"x" * 11
    assert status_of(node, "/troubled/status?status=404") == 404
    assert status_of(node, "/troubled/status?status=503") == 503
    assert status_of(node, "/troubled/fine", big) == 413
    assert relay(node, "shop", "troubled", body=big) == ["EMSGSIZE"]
    assert status_of(node, "/troubled/crash") == 502
    assert relay(node, "shop", "troubled") == ["OK"]
    assert relay(node, "shop", "troubled", "crash") == ["ECONNRESET"]
    assert status_of(node, "/troubled/fine") == 200
    assert status_of(node, "/troubled/nap?ms=5000") == 504
    assert relay(node, "shop", "troubled", "nap", ms=5000, times=2) == ["ETIMEDOUT", "EAGAIN"]
    assert status_of(node, "/troubled/fine") == 429

    scrape = Scrape(node)
    both = {"2xx": 1, "too_large": 1, "crashed": 1, "timeout": 1, "rate_limited": 1}
    for caller, wanted in ("http", {**both, "4xx": 1, "5xx": 1}), ("shop/front", both):
        labels = {"function": "troubled", "caller": caller}
        assert scrape.by("outcome", "requests_total", **labels) == wanted
        assert scrape.sum("request_duration_seconds_sum", **labels) >= 0.5
        assert scrape.sum("request_duration_seconds_bucket", le="0.25", **labels) < len(wanted)
    assert scrape.sum("instance_crashes_total", function="troubled") >= 2
    assert scrape.sum("instance_starts_total", function="troubled") >= 3


def access_lines(node, function):
    return re.findall(rf"^sure: shop/{function} access (.*)", node.log, re.MULTILINE)


def test_access_log(node):
    traced = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-00"}
    nasty = '/a b\nsure: shop/logged access \x1b[2J"é%n'
    assert status_of(node, "/logged/length?token=hush", b"12345", headers=traced) == 200
    assert status_of(node, f"/logged{quote(nasty)}/crash") == 502
    assert relay(node, "shop", "logged", "echo", b"123", path=nasty) == ["OK"]
    assert relay(node, "other", "shop/logged", path="/" + "x" * 999) == ["OK"]
    assert relay(node, "shop", "logged", times=2) == ["OK", "EAGAIN"]

    wait_for(lambda: len(access_lines(node, "logged")) == 6)
    lines = [re.sub(r" ms=\d+\.\d{3} ", " ", line) for line in access_lines(node, "logged")]
    spelled = "/a%20b%0Asure:%20shop/logged%20access%20%1B[2J%22%C3%A9%25n"
    http, front = "caller=http client=127.0.0.1", "caller=shop/front client=- method=POST"
    assert set(lines) == {
        f"{http} method=POST path=/logged/length status=200 in=5 out=1 trace={TRACE}",
        f"{http} method=GET path=/logged{spelled}/crash status=crashed in=0 out=0 trace=-",
        f"{front} path={spelled} status=200 in=3 out=3 trace=-",
        f"caller=other/front client=- method=POST path=/{'x' * 199} status=200 in=0 out=4 trace=-",
        f"{front} path=/ status=200 in=0 out=4 trace=-",
        f"{front} path=/ status=rate_limited in=0 out=0 trace=-",
    }
    assert not access_lines(node, "front")
    wait_for(lambda: TRACE.encode() in node.command("logs", "shop").stdout)


def test_access_log_never_waits_and_counts_what_it_drops(node):
    # A monitor gets each doorbell from the agent when it first rings a sleeper.
    for count in range(1, 4):
        time.sleep(0.02)
        assert relay(node, "shop", "flooded", "nap", ms=20) == ["OK"]
        wait_for(lambda: len(access_lines(node, "flooded")) == count)  # noqa: B023 (runs now)
    agent = node.process.pid
    os.kill(agent, signal.SIGSTOP)
    try:
        for _ in range(500):
            assert relay(node, "shop", "flooded") == ["OK"]
    finally:
        os.kill(agent, signal.SIGCONT)

    def dropped():
        return Scrape(node).sum("access_log_dropped_total", function="flooded")

    wait_for(lambda: len(access_lines(node, "flooded")) + dropped() == 503)
    assert dropped() > 0


def test_top(node):
    stop = threading.Event()

    def load():
        while not stop.is_set():
            status_of(node, "/slow/nap?ms=30")
            status_of(node, "/slow/status?status=500")

    assert status_of(node, "/slow/fine") == 200
    thread = threading.Thread(target=load)
    thread.start()
    try:
        rows = json.loads(node.command("top", "--json", "--interval", "700ms").stdout)
    finally:
        stop.set()
        thread.join()
    busiest = rows[0]
    assert (busiest["app"], busiest["function"], len(rows)) == ("shop", "slow", 8)
    assert 0 < busiest["errors_per_second"] < busiest["requests_per_second"] < 80
    assert busiest["p50_ms"] <= busiest["p99_ms"] >= 25
    assert busiest["instances"] and busiest["cpu_percent"] > 0 and busiest["memory_bytes"] > 0
    assert (rows[-1]["requests_per_second"], rows[-1]["p50_ms"]) == (0, None)

    table = node.command("top", "--interval", "100ms").stdout.decode()
    assert table.split()[:4] == ["APP", "FUNCTION", "INSTANCES", "REQ/S"]
    assert len(table.splitlines()) == 9 and "\x1b" not in table


def test_top_redraws_on_a_terminal(node):
    ours, its = pty.openpty()
    command = [node.sure, "top", "--interval", "100ms", "--state", node.state]
    with subprocess.Popen(command, stdout=its) as top, open(ours, "rb", buffering=0) as screen:
        os.close(its)
        shown = b""
        while shown.count(b"FUNCTION") < 2:
            shown += screen.read(65536)
        top.terminate()
    assert shown.count(b"\x1b[H") >= 2


def test_counters_never_go_back(node):
    def counters():
        return {
            (name, *sorted(labels.items())): value
            for name, labels, value in Scrape(node).samples
            if name.endswith(("_total", "_bucket", "_count", "_sum"))
        }

    def own_calls():
        return Scrape(node).sum("requests_total", function="back", caller="shop/front")

    before, calls = counters(), own_calls()
    # No scrape sees these while their caller lives.
    assert relay(node, "shop", "back", times=5) == ["OK"] * 5
    assert status_of(node, "/front/crash") == 502
    node.command("deploy", shop(NEW="version")).check_returncode()
    os.kill(gateway_of(node), signal.SIGKILL)
    wait_for_log(node, "the gateway has ended")
    assert relay(node, "shop", "back") == ["OK"]

    after = counters()
    assert all(after[key] >= value for key, value in before.items())
    assert own_calls() == calls + 6
    assert Scrape(node).sum("version", app="shop", function="back") == 2


def test_gauges(node):
    thread = threading.Thread(
        target=relay, args=(node, "shop", "back", "nap"), kwargs={"ms": 1000, "times": 3}
    )
    thread.start()
    wait_for(lambda: Scrape(node).sum("queue_length", function="back") == 3)
    scrape = Scrape(node)
    thread.join()
    assert scrape.sum("instances", function="back", state="running") >= 1
    assert scrape.sum("resident_memory_bytes", function="back") > 0
    wait_for(lambda: Scrape(node).sum("queue_length", function="back") == 0)


def test_stalled_or_wrong_client_harms_nobody(node):
    url = metrics_url(node)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stalled:
        stalled.sendall(b"GET /metrics HTTP/1.1\r\nHo")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            get(url + "/more")
        assert Scrape(node).samples


def test_real_prometheus(node, tmp_path):
    assert status_of(node, "/forbidden/fine") == 200
    check = [PROMETHEUS / "promtool", "check", "metrics"]
    subprocess.run(check, input=Scrape(node).text.encode(), check=True, timeout=PATIENCE)

    job = {
        "job_name": "sure",
        "static_configs": [{"targets": [urlsplit(metrics_url(node)).netloc]}],
    }
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}))
    log = tmp_path / "log"
    command = [PROMETHEUS / "prometheus", f"--config.file={config}"]
    command += [f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:0"]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            wait_for(lambda: "ready to receive" in log.read_text())
            address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]

            def ask(query):
                answer = json.loads(get(f"http://{address}/api/v1/query?query={quote(query)}"))
                return [float(row["value"][1]) for row in answer["data"]["result"]]

            labels = 'function="forbidden",caller="http"'
            assert wait_for(lambda: ask(f"sum(sure_requests_total{{{labels}}})"), 40) == [1]
            (median,) = ask(
                f"histogram_quantile(0.5, sure_request_duration_seconds_bucket{{{labels}}})"
            )
            assert 0 < median < 10
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--metrics", "9090"], "is not HOST:PORT"),
        (["--otlp", "127.0.0.1:4318"], "needs an http:// or https:// URL"),
        (["--otlp", "file:///dev/null"], "needs an http:// or https:// URL"),
        (["--otlp-sample", "1"], "has no use alone"),
        (["--otlp", "http://127.0.0.1:1", "--otlp-sample", "5%"], "from 0 to 1"),
    ],
)
def test_bad_option_is_refused(options, phrase, tmp_path):
    command = [BUILD / "sure", "serve", "--state", tmp_path, "--listen", "127.0.0.1:0", *options]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 2 and phrase in result.stderr
