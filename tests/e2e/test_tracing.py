"""W3C trace context, and the export of spans."""

import http.client
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from fleet import pair
from harness.node import PATIENCE, ROOT, Node
from outside import Server
from support import wait_for, wait_for_log
from watching import LOOPBACK, METRICS, Scrape, probes, relay

TRACE, CLIENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE}-{CLIENT}-01"
CHAIN = "back,far/front,outside"


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


@pytest.fixture(scope="module")
def apps(server):
    return (
        probes("near", front={"calls": ["back"]}, back={"calls": ["far/front"]}),
        probes(
            "far",
            front={"calls": ["outside"], "accepts": ["near/back"]},
            outside={"url": server.url},
        ),
    )


@pytest.fixture(scope="module")
def plain(any_setup, apps):
    with any_setup.start(*apps, options=LOOPBACK) as node:
        yield node


@pytest.fixture(scope="module")
def collector():
    with Server() as started:
        yield started


@pytest.fixture(scope="module")
def exporting(host_setup, apps, collector):
    with host_setup.start(*apps, options=[*LOOPBACK, *METRICS, "--otlp", collector.url]) as node:
        yield node


def hops(node, *headers, via=""):
    """The traceparent and tracestate that each function saw. A header may be repeated."""
    connection = http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)
    connection.putrequest("GET", "/front/trace", skip_host=True)
    for name, value in (("Host", "near.localhost"), ("Via", via), *headers):
        connection.putheader(name, value)
    connection.endheaders()
    lines = connection.getresponse().read().decode().splitlines()
    connection.close()
    return [line.split(" ", 1) for line in lines]


def exported(collector):
    decoder = [sys.executable, Path(__file__).with_name("otlp_decode.py")]
    bodies = b"\n".join(seen.body for seen in collector.seen)
    environment = {"PYTHONPATH": ROOT / "build/otlp"}
    return json.loads(subprocess.check_output(decoder, input=bodies, env=environment))


def test_trace_follows_every_call(plain, server):
    seen = hops(plain, ("TraceParent", PARENT), ("tracestate", "a=1"), ("Forge", "1"), via=CHAIN)
    outside = server.seen[-1].headers
    seen.append([*outside.get_all("traceparent"), *outside.get_all("tracestate")])

    fields = [(*parent.split("-"), state) for parent, state in seen]
    assert [(f[0], f[1], f[3], f[4]) for f in fields] == [("00", TRACE, "01", "a=1")] * 4
    assert len({CLIENT, *(f[2] for f in fields)}) == 5


def test_request_without_a_trace_gets_none(plain, server):
    assert hops(plain, ("tracestate", "a=1"), via=CHAIN) == [["-", "-"]] * 3
    assert "traceparent" not in server.seen[-1].headers


def test_instances_do_not_repeat_span_ids(plain):
    spans = set()
    for _ in range(2):
        assert plain.request("/front/crash", app="near").status == 502
        hops(plain, via="back")  # a call that waits for its link uses up ids
        spans.add(hops(plain, ("traceparent", PARENT), via="back")[1][0])
    assert len(spans) == 2


def test_traceparent_is_validated(exporting):
    def flags_if_kept(*values):
        ((parent, state),) = hops(
            exporting, *(("traceparent", v) for v in values), ("tracestate", "a=1")
        )
        version, trace, _, flags = parent.split("-")
        assert (version, state) == ("00", "a=1" if trace == TRACE else "-")
        return flags if trace == TRACE else None

    assert flags_if_kept(PARENT[:-2] + "00") == "00"
    assert flags_if_kept(PARENT[:-2] + "f1") == "01"
    assert flags_if_kept(f"cc{PARENT[2:]}-more") == "01"
    assert not flags_if_kept(PARENT, PARENT)
    for bad in (
        *("", PARENT[:-1], PARENT + "0", PARENT + "-", PARENT.upper(), PARENT.replace("-", "_")),
        *(f"ff{PARENT[2:]}", f"0x{PARENT[2:]}", f"cc{PARENT[2:]}.more", f"0{PARENT}"),
        *(PARENT.replace(CLIENT, "0" * 16), PARENT.replace(CLIENT, CLIENT[1:])),
    ):
        assert not flags_if_kept(bad), bad
    zeros = ("traceparent", PARENT.replace(TRACE, "0" * 32))
    assert "0" * 32 not in hops(exporting, zeros)[0][0]


def test_tracestate_is_validated(exporting):
    def state(*values):
        headers = [("tracestate", value) for value in values]
        parent, text = hops(exporting, ("traceparent", PARENT), *headers, via="back")[1]
        assert TRACE in parent
        return text

    many = [f"k{n}=v" for n in range(33)]
    assert state("a=1 ,\t, 2t@s= x", "", "c/*_-=~") == "a=1,2t@s= x,c/*_-=~"
    assert state(*many[:32]) == ",".join(many[:32])
    for bad in (",".join(many), "a", "a=", "=1", "A=1", "_a=1", "a=1=2", "a=é", "a=" + "x" * 257):
        assert state("z=1", bad) == "-", bad

    long, middling = "l=" + "x" * 200, [f"m{n}=" + "x" * 97 for n in range(6)]
    assert state(long, *middling[:4]) == ",".join(middling[:4])
    assert state(*middling) == ",".join(middling[:5])


def test_spans_form_a_tree(exporting, collector, server):
    began = time.time_ns()
    seen = [parent for parent, _ in hops(exporting, via=CHAIN)]
    ended = time.time_ns()
    seen.append(server.seen[-1].headers["traceparent"])
    trace = seen[0].split("-")[1]
    wait_for(lambda: sum(post.body.count(trace.encode()) for post in collector.seen) == 4)

    spans = {span["id"]: span for span in exported(collector) if span["trace"] == trace}
    chain = [spans[parent.split("-")[2]] for parent in seen]
    assert [span["parent"] for span in chain] == ["", *(span["id"] for span in chain[:-1])]
    keys = "name", "sure.caller", "kind", "service.namespace", "service.name"
    assert [tuple(span[key] for key in keys) for span in chain] == [
        ("near/front", "http", "SPAN_KIND_SERVER", "near", "front"),
        ("near/back", "near/front", "SPAN_KIND_SERVER", "near", "back"),
        ("far/front", "near/back", "SPAN_KIND_SERVER", "far", "front"),
        ("far/outside", "far/front", "SPAN_KIND_CLIENT", "far", "front"),
    ]
    slack = 50_000_000
    assert all(began - slack < span["start"] < span["end"] < ended + slack for span in chain)
    assert [span.get("url.path") for span in chain] == ["/front/trace", None, None, None]
    assert collector.seen[0].line == "POST /v1/traces HTTP/1.1"
    assert collector.seen[0].headers["Content-Type"] == "application/json"


def test_client_decides_and_a_crash_has_a_span(exporting, collector):
    unwanted, wanted = "1" * 32, "2" * 32
    for trace, flags, action in (unwanted, "00", "fine"), (wanted, "01", "%FF/crash"):
        headers = {"traceparent": f"00-{trace}-{CLIENT}-{flags}"}
        exporting.request(f"/front/{action}", app="near", headers=headers)
    wait_for(lambda: any(wanted.encode() in post.body for post in collector.seen))

    (span,) = (span for span in exported(collector) if span["trace"] in (unwanted, wanted))
    assert (span["parent"], span["failed"], span["error.type"]) == (CLIENT, True, "crashed")


def test_sampled_flag_cannot_flood(exporting, collector):
    flood, count = "3" * 32, 1000
    connection = http.client.HTTPConnection("127.0.0.1", exporting.port, timeout=PATIENCE)
    began = time.monotonic()
    for _ in range(count):
        headers = {"Host": "near.localhost", "traceparent": f"00-{flood}-{CLIENT}-01"}
        connection.request("GET", "/front/fine", headers=headers)
        assert connection.getresponse().read() == b"fine"
    allowed = 100 * (1 + time.monotonic() - began)
    connection.close()

    own = hops(exporting)[0][0].split("-")[1]
    wait_for(lambda: any(own.encode() in post.body for post in collector.seen))
    assert 0 < sum(post.body.count(flood.encode()) for post in collector.seen) <= allowed


def test_collector_that_hangs_costs_only_spans(host_setup, apps, collector):
    options = [*METRICS, "--otlp", f"{collector.url}/hold", "--otlp-sample", "0"]
    with host_setup.start(*apps, options=options) as node:
        assert hops(node) == [["-", "-"]]

        def has_dropped():
            path = "/front/relay?to=back&do=fine&times=2000"
            assert (
                node.request(path, app="near", headers={"traceparent": PARENT}).text.count("OK")
                == 2000
            )
            return Scrape(node).sum("spans_dropped_total")

        wait_for(has_dropped)
        wait_for(lambda: "/hold" in collector.seen[-1].line)
        assert relay(node, "near", "back") == ["OK"]
        assert not Scrape(node).sum("spans_exported_total")
        collector.released.set()
        wait_for(lambda: Scrape(node).sum("spans_exported_total"))


def test_collector_that_is_down_is_reported(host_setup, apps):
    with Server() as gone:
        url = gone.url
    with host_setup.start(*apps, options=["--otlp", url]) as node:
        assert hops(node)[0][0] != "-"
        wait_for_log(node, "cannot export spans")
        assert node.request("/front/fine", app="near").status == 200


def test_a_traced_request_can_open_a_connection(tmp_path):
    with Node(pair(tmp_path, "a")) as node:
        parent = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}
        assert len(node.request("/converse?to=back&count=2", headers=parent).text.split()) == 2
