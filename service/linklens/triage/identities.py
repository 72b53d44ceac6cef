"""Carries the identities of families from one partition over to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set


def inherit(
    before: Sequence[int], labels: Sequence[int], named: Set[int], muted: Set[int], fresh: Iterator[int]
) -> list[int]:
    """The family of each incident, given its family before and its label in the new partition.

    A group takes the identity of the family that it shares most members with, or else one from `fresh`.
    A family that the operator has named or muted never vanishes: if it wins no group, it keeps its members.
    """
    curated, leading = named | muted, named - muted
    overlaps = sorted(Counter(zip(before, labels, strict=True)).items(), key=lambda item: (-item[1], item[0]))
    pairs = [pair for pair, _ in overlaps]
    main_group = dict(reversed(pairs))
    # A name may spread to a larger family in a merger. A mute must not.
    preferred = [pair for pair in pairs if pair[0] in leading and main_group[pair[0]] == pair[1]]
    heirs: dict[int, int] = {}
    unclaimed = set(before)
    for family, label in preferred + pairs:
        # Strays that found a group must not take the name or mute away from the body of their family.
        stray = family in curated and main_group[family] != label
        if family in unclaimed and label not in heirs and not stray:
            heirs[label] = family
            unclaimed.remove(family)
    apart = unclaimed & curated
    after = []
    for family, label in zip(before, labels, strict=True):
        if family not in apart and label not in heirs:
            heirs[label] = next(fresh)
        after.append(family if family in apart else heirs[label])
    return after
