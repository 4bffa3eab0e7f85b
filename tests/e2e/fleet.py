"""Apps made of the fleet's one image, and load that is checked."""

import json
import shutil
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from setups import prebuilt
from support import APPS


def app(scratch, name="fleet", version="1", top=None, **functions):
    """A new folder. Each function's keys are added to its code and its VERSION."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(prebuilt(APPS / "fleet") / "worker.img", folder)
    for keys in (functions := functions or {"front": {"route": "/"}}).values():
        keys |= {"binary": "worker.img", "env": {"VERSION": version} | keys.get("env", {})}
    (folder / "sure.yaml").write_text(
        json.dumps({"app": name, "functions": functions} | (top or {}))
    )
    return folder


def pair(scratch, version, **keys):
    front = {"route": "/", "calls": ["back"], **keys}
    return app(scratch, version=version, front=front, back=dict(keys))


def succeed(node, *words, stdin=b""):
    result = node.command(*map(str, words), stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def fail(node, *words, stdin=b""):
    result = node.command(*map(str, words), stdin=stdin)
    assert (result.returncode, result.stdout) in ((1, b""), (2, b""))
    return result.stderr.decode()


def version(node, app=None, host=None):
    reply = node.request("/who", app=app, headers={"Host": host} if host else None)
    return reply.text.split()[0] if reply.status == 200 else reply.status


def rows(node, function=None, state=None):
    return [
        row
        for row in node.ask("ps")
        if function in (None, row["function"]) and state in (None, row["state"])
    ]


@contextmanager
def load(node, path, clients=8, app=None):
    """Yields a list for each client, of its replies so far. Every one must be a 200."""
    done, failures = threading.Event(), []
    replies = [[] for _ in range(clients)]

    def client(mine):
        try:
            while not done.is_set():
                reply = node.request(path, app=app)
                assert reply.status == 200, reply.text
                mine.append(reply.text)
        except (AssertionError, OSError) as error:
            failures.append(error)

    threads = [threading.Thread(target=client, args=(mine,)) for mine in replies]
    for thread in threads:
        thread.start()
    try:
        yield replies
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures
    assert all(replies)
