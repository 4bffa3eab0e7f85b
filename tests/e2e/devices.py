"""Apps made of apps/devices, for the protocols that devices speak."""

import json

from fleet import succeed
from setups import variant
from support import APPS


def device(name, top=None, **functions):
    """Each function gets the image, unless it has a url."""
    code = {"binary": "device.img", "env": {"NAME": name}}
    functions = {key: keys if "url" in keys else code | keys for key, keys in functions.items()}
    folder = variant(APPS / "devices", name, functions)
    manifest = {"app": name, **(top or {}), "functions": functions}
    (folder / "sure.yaml").write_text(json.dumps(manifest))
    return folder


def set_key(node, app, key):
    succeed(node, "secret", "set", app, "key", stdin=key.encode())
