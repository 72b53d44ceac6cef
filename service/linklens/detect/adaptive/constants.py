"""The tuned numbers of the adaptive method, with their reasons. Spans are in seconds.

Those that it shares with `textbook` are at the top of `numerics/calibration.py` and `numerics/density.py`.
"""

from linklens.detect.numerics.density import Design
from linklens.detect.settings import WEEK

# Each link against its own past. A change is 2 (a - b) / (a + b): 0.1 is a tenth more, and 0.67 is double.

# The season is the median of this many days, which outvotes two faults and learns a habit on its third day.
SEASON_DAYS = 5
# Records cover this span, so that a weekly job is in them several times.
MEMORY = 4 * WEEK
# Most bursts are over within the first span, and most transfers within the second.
BRIEF, LONG = 1800, 5400
# Times of day that differ by less than this many of a link's day-to-day changes are averaged.
ALIKE = 5.0
# Past this change, a rise counts little more and a drop half. Otherwise wild links would take every page.
FULL_CHANGE = 0.6
# Added to every record, so that a very steady link does not page for a few percent.
LEAST_CHANGE = 0.07
# A symptom must pass the link's habit by this factor. Noise alone does so by less.
MARGIN = 1.3
# A change is a fault at this share of what the link is known for: habit, wander and the least change.
FAULT_SHARE = 0.7
# This share of a load is nothing: keepalives on a dead port, or one host beside the largest link.
NEGLIGIBLE = 1e-3
# A link that wanders more than this has long spikes. If it is negligible too, its short pauses are no outage.
ERRATIC = 0.15
# Nor are its long ones, if its peak is under this share of the network's highest.
SPECK = 1e-5
# A change of this share of the largest link's load matters to the whole network.
MAJOR = 0.1
# A link that keeps less than this share of its load has not recovered, and that is never learned as normal.
COLLAPSE = 0.1
# A flood is this multiple of the link's peak. Bursty links double theirs now and then.
FLOOD = 2.5
# A full link, or a policer, holds the load within this share.
FLAT = 0.01

# The network as a whole. A step is how far a link is from its last load, or from its forecast.

# What is usual is what the last days have shown, each with one vote. A habit needs all but this share
# of them, which the weekdays have. So does a usual step, of the hours.
VOTING_DAYS, DISSENT = 14, 0.34
# The level follows in two windows or so: slower ones lagged behind the day. The offset from the season is
# quicker still, since a jump is to be what is new in one window.
LEVEL_GAIN, OFFSET_GAIN = 0.5, 0.8
# The level is held past so many usual steps, or past this share of what would be an event.
GATE, GATE_SHARE = 3.5, 0.75
# The gate doubles in this time, so a change becomes a level within hours, and a huge one in a day or two.
PATIENCE = 4 * 3600
# An event is this share of the usual steps of all links together. Fewer links count as this many.
EVENT_SHARE, FEWEST_LINKS = 0.27, 28
# It is also this multiple of the largest step that its link takes around that hour, and this share of half
# its usual range, since a day's curve may come an hour early or late.
HABIT, SWING = 2.1, 0.5
# And where there is nothing but bursts, it lies so many times as far above the median calm Q as that lies
# above the lowest tenth.
BULK = 2.25
# A link whose usual step is over so many times that of this share of the links has ever less say in that.
# One whose step has leapt so far ahead of the others' counts as it was before.
WILD, TAME_SHARE = 3.0, 0.8
# What is taken out of Q, and of the jump, of a change along the components. Never all of it, so that nobody
# can train the detector to overlook a path.
Q_DAMPING, JUMP_DAMPING = 0.35, 0.5
# In the unit of a jump, the habit of the hour weighs so many times as much as the largest step of a day.
HOUR_WEIGHT = 2.0
# The size of a change is measured from the baseline only if that is so many times nearer than the level.
NEARER = 4.0
# No link stands further from the middle of its range than so many half ranges, so few cannot speak for all.
FARTHEST = 2.0
# The windows of a week that a model is fitted to: every fifth of ten minutes, out of step with the hours.
SAMPLE = 202
# A calm residual is about this share of its link's habit. The density counts none for more than four such.
CALM_RESIDUAL = 0.15
# Many tables of one hash each: with few, the sketch's own noise hides links that are all a little off.
DENSITY = Design(width=2.0, widths=1, hashes=1, tables=64, buckets=32)
# The network has surely looked like this before if so many windows of the sample lie near.
LOOKALIKES = 4.0
# The statistics share alpha, and the jump has most of it. So much is taken off the others' scores, and its.
SHARING, JUMP_SHARING = 0.9, 0.1
# A statistic counts towards its own limit as at most so many points past it, so attacks raise that slowly.
OUTRAGE = 3.0
# Around an event's size, the score rises so much as Q grows e-fold.
SLOPE = 1.3
# Unrest is what jumps score above the first, with the second share of what Q does, averaged at the third.
UNREST_SCORE, Q_UNREST, UNREST_GAIN = 1.5, 0.1, 0.35
# It weighs so much in a window's rank.
UNREST_WEIGHT = 60.0
# A hard fault, or a change that is no event, alarms for this long. After that it is an open incident.
NEWS = 2 * 3600
