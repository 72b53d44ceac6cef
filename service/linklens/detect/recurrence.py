"""The per-window recurrence, as one compiled loop."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from linklens.detect import layout as at
from linklens.detect.arrays import Flags, Floats, Integers
from linklens.detect.settings import DAY
from linklens.detect.sketch import TOTAL, estimate, insert, locate


@njit(nogil=True, cache=True)
def run(
    times: Integers,
    values: Floats,
    learn: Flags,
    newest: int,
    columns: Integers,
    table: Floats,
    fixed: Floats,
    running: Floats,
    hashes: Floats,
    counts: NDArray[Any],
    out: Floats,
) -> None:
    m, width = len(columns), values.shape[1]
    k = len(table) - at.AXES
    adaptive, point = fixed[at.ADAPTIVE] > 0, fixed[at.POINT]
    x, r, e, t = np.empty(m), np.empty(m), np.empty(m), np.empty(k)
    sums, cells = np.empty(hashes.shape[1]), np.empty(counts.shape[1:3], np.int64)
    for i in range(len(times)):
        row = out[i]
        for c in range(len(row)):
            row[c] = np.nan
        row[at.ALARM] = row[at.Q_ALARM] = row[at.DENSITY_ALARM] = 0.0
        late = times[i] <= newest
        newest = max(newest, times[i])
        row[at.LATE] = late
        missing = 0
        for c in range(width):
            row[at.PER_LINK + c] = values[i, c]
            missing += math.isnan(values[i, c])
        row[at.MISSING] = missing
        learns = learn[i] and not late
        present = 0
        for j in range(m):
            x[j] = values[i, columns[j]] if columns[j] >= 0 else np.nan
            r[j] = 0.0
            if not math.isnan(x[j]):
                present += 1
                if adaptive and learns and times[i] - table[at.SEEN, j] > 3 * DAY:
                    table[at.LEVEL, j] = table[at.FAST, j] = x[j]
                r[j] = (x[j] - table[at.LEVEL, j]) / table[at.SCALE, j]
        if present == 0:
            continue
        for _ in range(1 if present == m else 6):
            for j in range(m):
                e[j] = r[j]
            t2 = 0.0
            for a in range(k):
                t[a] = 0.0
                for j in range(m):
                    t[a] += table[at.AXES + a, j] * r[j]
                t2 += t[a] ** 2 / fixed[at.FIXED_SIZE + k + a]
                for j in range(m):
                    e[j] -= fixed[at.FIXED_SIZE + a] * t[a] * table[at.AXES + a, j]
            for j in range(m):
                if math.isnan(x[j]):
                    r[j] -= e[j]
        q = 0.0
        for j in range(m):
            q += e[j] ** 2
        q *= m / present
        locate(e, hashes, counts.shape[3] - 1, sums, cells)
        density = 0.0
        for level in range(cells.shape[0]):
            density += estimate(counts, level, cells) / cells.shape[0]
        density = max(density, 1e-3)
        zd = (-math.log(density) - running[at.D_CENTRE]) / running[at.D_SPREAD]
        if adaptive:
            zq = (math.log(q + 1e-9) - running[at.Q_CENTRE]) / running[at.Q_SPREAD]
            row[at.Q_LIMIT] = math.exp(running[at.Q_CENTRE] + point * running[at.Q_SPREAD])
        else:
            ratio, power = max(q / fixed[at.LIMIT], 1e-30), fixed[at.POWER]
            shift = math.log(ratio) if power == 0 else (ratio**power - 1) / power
            zq = point + shift / fixed[at.LIMIT_SPREAD]
            row[at.Q_LIMIT] = fixed[at.LIMIT]
        row[at.ALARM] = row[at.Q_ALARM] = zq > point
        row[at.SCORE], row[at.P_VALUE] = zq, 0.5 * math.erfc(zq / math.sqrt(2))
        row[at.Q], row[at.T2], row[at.DENSITY] = q, t2, density
        row[at.DENSITY_LIMIT] = math.exp(-running[at.D_CENTRE] - point * running[at.D_SPREAD])
        row[at.DENSITY_ALARM] = zd > point
        total = 1e-300
        for j in range(m):
            if math.isnan(x[j]):
                r[j] = -1.0
                continue
            expected = table[at.FAST, j] if adaptive else x[j] - e[j]
            row[at.PER_LINK + width + columns[j]] = expected
            row[at.PER_LINK + 2 * width + columns[j]] = (x[j] - expected) / table[at.SPREAD, j]
            r[j] = ((x[j] - expected) / table[at.SCALE, j]) ** 2
            total += r[j]
        for place in range(min(at.LEADER_COUNT, present)):
            j = 0
            for other in range(m):
                if r[other] > r[j]:
                    j = other
            c = at.LEADERS + place * at.LEADER_SIZE
            row[c], row[c + 1], row[c + 3] = columns[j], x[j], r[j] / total
            row[c + 2] = row[at.PER_LINK + width + columns[j]]
            r[j] = -1.0
        if not learns:
            continue
        for c, z in ((at.Q_CENTRE, zq), (at.D_CENTRE, zd)):
            running[c] += 0.003 * running[c + 1] * (1.0 if z > 0 else -1.0)
            running[c + 1] = max(running[c + 1] * (1 + 0.009 * ((z < -1.2816) - 0.1)), 0.05)
        if times[i] // DAY != running[at.TODAY]:
            running[at.TODAY] = times[i] // DAY
            running[at.SLOT] = running[at.SLOT] % (len(counts) - 1) + 1
            old, kept = counts[int(running[at.SLOT])].ravel(), counts[TOTAL].ravel()
            for c in range(len(old)):
                kept[c] -= old[c]
                old[c] = 0
        if counts[int(running[at.SLOT]), 0, 0, -1] < 8000:
            insert(counts, int(running[at.SLOT]), cells)
        for j in range(m):
            if adaptive and not math.isnan(x[j]):
                clip = 2 * table[at.SPREAD, j]
                table[at.LEVEL, j] += 0.01 * fixed[at.PACE] * min(max(x[j] - table[at.LEVEL, j], -clip), clip)
                table[at.FAST, j] += (0.002 if zq > point else 0.2) * (x[j] - table[at.FAST, j])
                table[at.SEEN, j] = times[i]
