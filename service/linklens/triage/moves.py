"""The compiled moves of one Markov chain over partitions. They see patterns only as inner products.

Gibbs steps follow algorithm 3 of Neal (2000), and splits and merges the sequential allocation of Dahl (2003).
A sweep takes time quadratic in the number of patterns, whatever the number of links.
"""

import math

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import exact_entry, exact_step
from linklens.triage.mixture import MEAN_CONCENTRATION

# Rows of the table of evidence terms, which has a column for each count of members.
_OFFSET, _SLOPE = 0, 1
# Columns of a chain's trace.
FAMILIES, CONCENTRATION, LOG_POSTERIOR = 0, 1, 2
_CONCENTRATION_STEPS = 15
# An option this far below the best has a chance under 1e-13, and is not worth an exponential.
_NEGLIGIBLE = 30.0


@exact_entry
def run_chain(
    gram: Floats, terms: Floats, start: Integers, fixed: int, sweeps: int, proposals: int, seed: int
) -> tuple[Floats, Integers]:
    """The trace and the labels, each with a row for each sweep.

    `fixed` is the number of families, or 0 for the Dirichlet process. That one also gets `proposals`
    splits or merges in each sweep.
    """
    # Compiled code has a generator of its own in each thread.
    np.random.seed(seed)
    trace, visited = np.empty((sweeps, 3)), np.empty((sweeps, len(start)), np.int64)
    labels, concentration = start.copy(), MEAN_CONCENTRATION
    counts, squares = _tally(gram, labels, fixed)
    for step in range(sweeps):
        for _ in range(_CONCENTRATION_STEPS):
            concentration = _next_concentration(counts, fixed, concentration)
        _sweep(gram, terms, labels, counts, squares, fixed, concentration, False)
        if not fixed and len(labels) > 1:
            for _ in range(proposals):
                _split_or_merge(gram, terms, labels, counts, squares, concentration)
        trace[step, FAMILIES], trace[step, CONCENTRATION] = np.count_nonzero(counts), concentration
        trace[step, LOG_POSTERIOR] = _log_posterior(terms, counts, squares, fixed, concentration)
        for i in range(len(labels)):
            visited[step, i] = labels[i]
    return trace, visited


@exact_entry
def climb(gram: Floats, terms: Floats, labels: Integers, fixed: int, concentration: float) -> float:
    """Move each pattern to its likeliest family until none gains. Returns the log posterior reached."""
    counts, squares = _tally(gram, labels, fixed)
    reached = -np.inf
    while True:
        _sweep(gram, terms, labels, counts, squares, fixed, concentration, True)
        before, reached = reached, _log_posterior(terms, counts, squares, fixed, concentration)
        if not reached > before + 1e-6:
            return reached


@exact_step
def _tally(gram: Floats, labels: Integers, fixed: int) -> tuple[Integers, Floats]:
    """For each label, the number of members and the squared length of their sum."""
    counts = np.zeros(fixed if fixed else len(labels), np.int64)
    squares = np.zeros(len(counts))
    for i in range(len(labels)):
        counts[labels[i]] += 1
        for j in range(len(labels)):
            if labels[j] == labels[i]:
                squares[labels[i]] += gram[i, j]
    return counts, squares


@exact_step
def _evidence(terms: Floats, count: int, square: float) -> float:
    return float(terms[_OFFSET, count] + terms[_SLOPE, count] * square)


@exact_step
def _gain(terms: Floats, count: int, square: float, added: float) -> float:
    return _evidence(terms, count + 1, square + added) - _evidence(terms, count, square)


@exact_step
def _sweep(
    gram: Floats,
    terms: Floats,
    labels: Integers,
    counts: Integers,
    squares: Floats,
    fixed: int,
    concentration: float,
    greedy: bool,
) -> None:
    added, gains, seats = np.empty(len(counts)), np.empty(len(counts)), np.empty(len(counts))
    options = np.empty(len(counts), np.int64)
    for i in range(len(labels)):
        for k in range(len(counts)):
            added[k] = gram[i, i]
        for j in range(len(labels)):
            if j != i:
                added[labels[j]] += 2 * gram[i, j]
        counts[labels[i]] -= 1
        squares[labels[i]] -= added[labels[i]]
        offered, unopened = 0, concentration
        for k in range(len(counts)):
            if fixed:
                seats[offered] = counts[k] + concentration / fixed
            elif counts[k]:
                seats[offered] = counts[k]
            elif unopened:
                seats[offered], unopened = unopened, 0.0
            else:
                continue
            options[offered], gains[offered] = k, _gain(terms, counts[k], squares[k], added[k])
            offered += 1
        labels[i] = options[_choose(seats, gains, offered, greedy)]
        counts[labels[i]] += 1
        squares[labels[i]] += added[labels[i]]


@exact_step
def _choose(seats: Floats, gains: Floats, offered: int, greedy: bool) -> int:
    """Draw one of the first `offered` options in proportion to seats * exp(gains). Overwrites `seats`."""
    top, total, best = -np.inf, 0.0, 0
    for k in range(offered):
        top = max(top, gains[k])
    for k in range(offered):
        seats[k] *= math.exp(gains[k] - top) if gains[k] > top - _NEGLIGIBLE else 0.0
        total += seats[k]
        if seats[k] > seats[best]:
            best = k
    if not greedy:
        left = total * np.random.random()
        for k in range(offered):
            left -= seats[k]
            if left < 0:
                return k
    return best


@exact_step
def _split_or_merge(
    gram: Floats, terms: Floats, labels: Integers, counts: Integers, squares: Floats, concentration: float
) -> None:
    """Pick two patterns. Propose to split their family between them, or to merge their two families."""
    first = _below(len(labels))
    second = (first + 1 + _below(len(labels) - 1)) % len(labels)
    kept, other = labels[first], labels[second]
    members = _shuffled_members(labels, first, second)
    sides = np.empty(len(members), np.int64)
    for place in range(len(members)):
        sides[place] = -1 if kept == other else labels[members[place]] == other
    sizes, parts, whole, log_proposal = _allocate(gram, terms, members, sides)
    split_odds = math.log(concentration) - log_proposal
    split_odds -= math.lgamma(len(members)) + _evidence(terms, len(members), whole)
    for side in range(2):
        split_odds += math.lgamma(sizes[side]) + _evidence(terms, sizes[side], parts[side])
    if math.log(1 - np.random.random()) >= (split_odds if kept == other else -split_odds):
        return
    if kept == other:
        other = np.argmin(counts)
        counts[kept], counts[other], squares[kept], squares[other] = sizes[0], sizes[1], parts[0], parts[1]
        for place in range(len(members)):
            labels[members[place]] = other if sides[place] else kept
    else:
        counts[kept], counts[other], squares[kept], squares[other] = len(members), 0, whole, 0.0
        for member in members:
            labels[member] = kept


@exact_step
def _shuffled_members(labels: Integers, first: int, second: int) -> Integers:
    """The two patterns, then the others of their families in random order."""
    members, count = np.empty(len(labels), np.int64), 2
    members[0], members[1] = first, second
    for i in range(len(labels)):
        if i != first and i != second and (labels[i] == labels[first] or labels[i] == labels[second]):
            place = 2 + _below(count - 1)
            members[count] = members[place]
            members[place] = i
            count += 1
    return members[:count]


@exact_step
def _allocate(
    gram: Floats, terms: Floats, members: Integers, sides: Integers
) -> tuple[Integers, Floats, float, float]:
    """Seat members one by one with the first or the second, drawing each side that is given as -1.

    Returns the sides' sizes, the squared lengths of their sums and of the whole, and the log probability.
    """
    sizes, parts, added = np.zeros(2, np.int64), np.zeros(2), np.empty(2)
    whole = log_proposal = 0.0
    for place in range(len(members)):
        i = members[place]
        both = second = 0.0
        for earlier in range(place):
            both += gram[i, members[earlier]]
            second += gram[i, members[earlier]] * sides[earlier]
        added[0], added[1] = gram[i, i] + 2 * (both - second), gram[i, i] + 2 * second
        if place < 2:
            sides[place] = place
        else:
            odds = math.log(sizes[1] / sizes[0]) + _gain(terms, sizes[1], parts[1], added[1])
            odds -= _gain(terms, sizes[0], parts[0], added[0])
            log_total = max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))
            if sides[place] < 0:
                sides[place] = np.random.random() < math.exp(odds - log_total)
            log_proposal += odds * sides[place] - log_total
        sizes[sides[place]] += 1
        parts[sides[place]] += added[sides[place]]
        whole += gram[i, i] + 2 * both
    return sizes, parts, whole, log_proposal


@exact_step
def _next_concentration(counts: Integers, fixed: int, current: float) -> float:
    """One Metropolis-Hastings step: a random walk on the logarithm, as wide as the posterior."""
    step = 4 * (2 * np.random.random() - 1) / math.sqrt(np.count_nonzero(counts))
    proposed = current * math.exp(step)
    odds = _log_prior(counts, fixed, proposed) - _log_prior(counts, fixed, current)
    odds += step - (proposed - current) / MEAN_CONCENTRATION
    return proposed if math.log(1 - np.random.random()) < odds else current


@exact_step
def _log_prior(counts: Integers, fixed: int, concentration: float) -> float:
    """Of a partition under the Chinese restaurant process, or under a symmetric Dirichlet if `fixed`."""
    total = math.lgamma(concentration) - math.lgamma(concentration + counts.sum())
    for count in counts:
        if fixed:
            total += math.lgamma(count + concentration / fixed) - math.lgamma(concentration / fixed)
        elif count:
            total += math.log(concentration) + math.lgamma(count)
    return total


@exact_step
def _log_posterior(
    terms: Floats, counts: Integers, squares: Floats, fixed: int, concentration: float
) -> float:
    total = _log_prior(counts, fixed, concentration)
    for k in range(len(counts)):
        total += _evidence(terms, counts[k], squares[k])
    return total


@exact_step
def _below(limit: int) -> int:
    return int(np.random.random() * limit)
