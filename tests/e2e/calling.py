"""Drives the functions of apps/calls."""

INVERT = bytes(255 - byte for byte in range(256))


def call(node, to, action="invert", body=b"", ms=0, **more):
    return node.request(f"/forward?to={to}&action={action}&ms={ms}", body, **more)


def stats(node, route, **more):
    names = ["handled", "inside", "most_inside", "last_sleep"]
    return dict(
        zip(names, map(int, node.request(f"/{route}/stats", **more).text.split()), strict=True)
    )
