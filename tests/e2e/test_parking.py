"""The parking example. Its generator knows what each picture shows, and so what each car owes."""

import random
from itertools import islice

import pytest
from harness.examples import generator_of
from harness.node import ROOT
from harness.processes import end_instances
from support import at_once

PARKING = ROOT / "unikraft-apps/parking"
load = generator_of(PARKING)


@pytest.fixture(scope="module")
def node(host_setup):
    with host_setup.start(PARKING) as running:
        yield running


def send_all(node, pictures):
    at_once(len(pictures), lambda i: load.send(node.port, pictures[i]))


def test_the_bills_match_whatever_the_order_and_the_repeats(node):
    first, second, third = islice(load.bursts(seed=7), 3)
    assert len(first) == 164 and any(not picture.plate for picture in first)
    send_all(node, first)
    assert load.fetch_bills(node.port) == load.bills_for(first)

    # Known cars take the short chain, which starts neither index nor persist.
    end_instances(node)
    send_all(node, first)
    assert {row["function"] for row in node.ps()} == {"detect", "search", "charge"}

    send_all(node, third)
    send_all(node, second)
    assert load.fetch_bills(node.port) == load.bills_for(first + second + third)


def test_a_bad_picture_is_refused_and_charges_nobody(node):
    before = load.fetch_bills(node.port)
    pixels = load.draw("ACE1234", random.Random(1))
    good = load.encode_png(pixels)
    middle = next(y for y in range(150) if pixels[y * 150 + 75] >= 200) + 8
    for y in range(middle, middle + 4):
        pixels[y * 150 + 50 : y * 150 + 70] = bytes(20)  # mud
    for path, picture, status, reason in [
        ("1/1", b"", 422, "not a whole PNG"),
        ("1/1", good[: len(good) // 2], 422, "not a whole PNG"),
        ("1/1", load.encode_png(bytes(200 * 200), side=200), 422, "150 by 150"),
        ("1/1", load.encode_png(pixels), 422, "cannot be read"),
        ("1/-1", good, 400, "cameras/SPOT/PERIOD"),
        ("1/1/1", good, 400, "cameras/SPOT/PERIOD"),
    ]:
        reply = node.request(f"/cameras/{path}", picture)
        assert reply.status == status and reason in reply.text
    assert load.fetch_bills(node.port) == before
