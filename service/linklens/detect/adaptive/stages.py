"""A view's state is a tuple of stages, each a tuple of arrays whose last axis is the link."""

from typing import Any

from linklens.arrays import Arrays, Integers


def named(state: Any) -> Arrays:
    stages = state._asdict().items()
    return {f"{stage}.{name}": array for stage, arrays in stages for name, array in arrays._asdict().items()}


def carry_over(old: Any, new: Any, columns: Integers) -> None:
    """Each link of the new state has this column in the old one, or -1."""
    kept = columns >= 0
    for before, after in zip(named(old).values(), named(new).values(), strict=True):
        after[..., kept] = before[..., columns[kept]]
