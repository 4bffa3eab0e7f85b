"""The federated example, with NumPy as the judge."""

import os
import signal
import socket
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from harness.examples import generator_of
from harness.node import ROOT
from support import MIB, at_once, instance

FEDERATED = ROOT / "unikraft-apps/federated"
PARAMETERS = 20_003  # too many to be copied, and no whole number of vectors
load = generator_of(FEDERATED)


@pytest.fixture(scope="module")
def node(host_setup):
    with host_setup.start(FEDERATED) as running:
        yield running


@pytest.fixture
def app(node):
    return load.App(node.port)


def assert_is_mean_of(model, clients):
    assert model.status == 200
    assert int(model.headers["Updates"]) == len(clients)
    assert int(model.headers["Samples"]) == sum(client.samples for client in clients)
    assert load.matches(model.body, load.fedavg(clients))


@pytest.mark.parametrize("count, leaves", [(1, 1), (2, 1), (3, 2), (7, 4), (30, 4)])
def test_the_tree_is_sized_to_the_updates(node, app, count, leaves):
    clients = load.make_clients(count, PARAMETERS, seed=count)
    model = app.open_round("sized", count, PARAMETERS)
    assert node.request("/updates/sized").text == f"0 of {count} updates, on {leaves} leaves\n"
    assert at_once(count, lambda i: app.upload("sized", clients[i]).status) == [200] * count
    assert_is_mean_of(model.result(), clients)


@pytest.mark.parametrize("parameters", [1, 9, 11_000_000])
def test_models_from_4_bytes_to_44_mb(app, parameters):
    clients = load.make_clients(4, parameters, seed=1)
    assert_is_mean_of(app.run_round("sizes", clients), clients)


def test_clients_that_drop_out_leave_the_mean_of_the_others(node, app):
    clients = load.make_clients(3, PARAMETERS, seed=2)
    model = app.open_round("short", 8, PARAMETERS, seconds=2)
    with socket.create_connection(("127.0.0.1", node.port)) as quitter:
        head = f"PUT /updates/short/gone?samples=9 HTTP/1.0\r\nContent-Length: {4 * PARAMETERS}"
        quitter.sendall(f"{head}\r\n\r\n".encode() + bytes(70_000))
    for client in clients:
        assert app.upload("short", client).status == 200
    assert_is_mean_of(model.result(), clients)
    assert app.upload("short", replace(clients[0], name="late")).status == 404


def test_a_client_counts_once(app):
    first, *others = clients = load.make_clients(4, PARAMETERS, seed=3)
    model = app.open_round("twice", 4, PARAMETERS)
    assert sorted(at_once(6, lambda _: app.upload("twice", first).status)) == [200] + [409] * 5
    again = app.upload("twice", replace(others[0], name=first.name))
    assert (again.status, again.body) == (409, b"an update from client0 is counted already\n")
    for client in others:
        app.upload("twice", client)
    assert_is_mean_of(model.result(), clients)


def test_a_bad_update_is_refused_with_the_reason_and_may_be_sent_again(app):
    clients = load.make_clients(2, PARAMETERS, seed=4)
    model = app.open_round("bad", 2, PARAMETERS)
    for client in clients:  # as a leaf's first update, and as its second
        for place, value in [(0, np.nan), (12_345, np.inf), (PARAMETERS - 1, np.nan), (7, -np.inf)]:
            spoilt = client.update.copy()
            spoilt[place] = value
            reply = app.upload("bad", replace(client, update=spoilt))
            assert (reply.status, reply.body) == (422, b"parameter %d is NaN or infinite\n" % place)
        reply = app.upload("bad", replace(client, update=client.update[1:]))
        assert reply.status == 422
        assert reply.body == b"the update has 80008 bytes, not the model's 80012\n"
        assert app.upload("bad", replace(client, samples=0)).status == 400
        assert app.upload("bad", replace(client, name="x" * 64)).status == 400
        assert app.upload("other", client).status == 404
        assert app.request("POST", "/rounds/other?updates=1&parameters=1").status == 409
        assert app.upload("bad", client).status == 200
    assert_is_mean_of(model.result(), clients)


@pytest.mark.parametrize(
    "query",
    [
        "",
        "updates=1",
        "updates=0&parameters=1",
        "updates=1&parameters=67108865",
        "updates=1&parameters=1&seconds=x",
    ],
)
def test_a_round_needs_a_plan(app, query):
    reply = app.request("POST", f"/rounds/plan?{query}")
    assert reply.status == 400 and b"parameters=1..67108864" in reply.body


def test_a_leaf_that_dies_takes_only_its_own_updates(node, app):
    clients = load.make_clients(4, PARAMETERS, seed=5)
    model = app.open_round("crash", 4, PARAMETERS)
    assert app.upload("crash", clients[0]).status == 200
    os.kill(instance(node, "leaf1")["pid"], signal.SIGKILL)
    assert [app.upload("crash", client).status for client in clients[1:]] == [502, 200, 200]
    assert_is_mean_of(model.result(), clients[2:])


def test_clients_that_stall_in_large_uploads_leave_room_for_a_round(node, app):
    head = f"PUT /updates/stall/x?samples=1 HTTP/1.0\r\nContent-Length: {256 * MIB}\r\n\r\n"
    clients = load.make_clients(2, PARAMETERS, seed=6)
    with ExitStack() as stalled:
        for _ in range(30):  # they declare more than the pool has
            connection = stalled.enter_context(socket.create_connection(("127.0.0.1", node.port)))
            connection.sendall(head.encode() + bytes(70_000))
        assert_is_mean_of(app.run_round("stall", clients), clients)
