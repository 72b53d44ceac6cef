"""A view's state is a tuple of stages, each a tuple of arrays whose last axis is the link."""

from typing import Any

from linklens.arrays import Arrays, Integers, SavedArrays


def named(state: Any) -> Arrays:
    stages = state._asdict().items()
    return {f"{stage}.{name}": array for stage, arrays in stages for name, array in arrays._asdict().items()}


def from_named(like: Any, arrays: SavedArrays) -> Any:
    """The inverse of `named`, made of the arrays themselves. `like` is a state of any number of links."""
    # The compiled loops check no bounds.
    links = {arrays[name].shape[-1] for name in named(like)}
    for name, blank in named(like).items():
        if (arrays[name].dtype, arrays[name].shape) != (blank.dtype, (*blank.shape[:-1], min(links))):
            raise ValueError(f"the saved array {name} is damaged: its shape or type does not fit the others")
    stages = like._asdict().items()
    return like._make(each._make(arrays[f"{stage}.{x}"] for x in each._fields) for stage, each in stages)


def carry_over(old: Any, new: Any, columns: Integers) -> None:
    """Each link of the new state has this column in the old one, or -1."""
    kept = columns >= 0
    for before, after in zip(named(old).values(), named(new).values(), strict=True):
        after[..., kept] = before[..., columns[kept]]
