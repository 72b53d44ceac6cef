"""Positions in the plain arrays that Python shares with the compiled loop."""

# Rows of the per-link table: first those that change with each window, then the model's, then its axes.
OFFSET, SEEN, BREACH, LAST, USUAL, SPREAD, REACH, LOW, WEEKLY_LOAD, AXES = range(10)
RUNNING_ROWS = SPREAD

# Entries of the vector of numbers: first those that change with each window, then the fixed ones. Each
# axis's damping, and then each axis's variance, follow from DAMPING on.
RECORDED, UNRECORDED, HELD, ADRIFT, ADRIFT_SINCE, HEARD, GROWTH, TODAY, SLOT, RUNNING_NUMBERS = range(10)
ADAPTIVE, POINT, PACE, SCALE, WIDTH, LIMIT, POWER, LIMIT_SPREAD, CAUTION = range(9, 18)
# There is a caution for each calibrated statistic.
DAMPING = CAUTION + 3

# Rows of the loop's scratch space, each a vector over the model's links.
VALUE, BASE, SLOW, FAST, SLOW_WHITE, WHITE, EXCESS, FORECAST, WEIGHT, POINT_IN_SKETCH, WORK_ROWS = range(11)

# The shape of the density sketch.
SKETCH_DAYS, SKETCH_WIDTHS, SKETCH_HASHES, SKETCH_TABLES, SKETCH_BUCKETS = 7, 3, 4, 32, 63

# The statistics that are calibrated.
OF_Q, OF_DENSITY, OF_SCORE, STATISTICS = range(4)

# Columns of a row of results. The leading links follow, then a block for each of the per-link results.
ALARM, SCORE, P_VALUE, Q, Q_LIMIT, Q_ALARM, T2, DENSITY, DENSITY_LIMIT, DENSITY_ALARM = range(10)
LATE, MISSING, LEADERS = range(10, 13)
LEADER_COUNT = 5
# A leading link has its column, its observed and expected values, and its share.
LEADER_SIZE = 4
PER_LINK = LEADERS + LEADER_COUNT * LEADER_SIZE
OBSERVED, EXPECTED, DEVIATION = range(3)
