"""Serves the function of one of the folders of languages/."""

from pathlib import Path

from setups import variant

FOLDERS = Path(__file__).parent / "languages"


def serve(setup, language):
    one = {"binary": "f.img", "store": True, "scale": {"max": 1}}
    functions = {
        "front": one | {"route": "/", "calls": ["back"], "env": {"GREETING": "grüß dich"}},
        "back": one | {"topics": ["news/#"]},
    }
    return setup.start(variant(FOLDERS / language, "languages", functions))
