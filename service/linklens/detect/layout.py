"""Positions in the plain arrays that Python shares with the compiled loop."""

# Rows of the per-link table. The model's axes follow them.
CENTRE, SCALE, SPREAD, LEVEL, FAST, SEEN, AXES = range(7)

# Entries of the vector of running numbers.
Q_CENTRE, Q_SPREAD, D_CENTRE, D_SPREAD, TODAY, SLOT, LAST_INSERT, RUNNING_SIZE = range(8)

# Entries of the vector of fixed numbers. Each axis's damping and variance follow them.
ADAPTIVE, POINT, PACE, LIMIT, POWER, LIMIT_SPREAD, FIXED_SIZE = range(7)

# Columns of a row of results. The leading links follow them, then observed, expected and deviation.
(
    ALARM,
    SCORE,
    P_VALUE,
    Q,
    Q_LIMIT,
    Q_ALARM,
    T2,
    DENSITY,
    DENSITY_LIMIT,
    DENSITY_ALARM,
    LATE,
    MISSING,
    LEADERS,
) = range(13)
LEADER_COUNT = 5
# A leading link has its column, observed and expected values, and share.
LEADER_SIZE = 4
PER_LINK = LEADERS + LEADER_COUNT * LEADER_SIZE

OBSERVED, EXPECTED, DEVIATION = range(3)
