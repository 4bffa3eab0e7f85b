"""For a run that gives several figures."""

from collections.abc import Callable
from typing import TypeVar

from .rows import Contender

Result = TypeVar("Result")


def sharing_runs(
    name: str, run: Callable[[], Result], *figures: Callable[[Result], float]
) -> list[Contender]:
    """A contender for each figure. Between them they call `run` once a round."""
    results: list[Result] = []

    def contender(figure: Callable[[Result], float]) -> Contender:
        def measure() -> float:
            if len(results) == len(made.samples):
                results.append(run())
            return figure(results[-1])

        made = Contender(name, measure)
        return made

    return [contender(figure) for figure in figures]
