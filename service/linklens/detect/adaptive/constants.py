"""Every tuned number of the adaptive method, with its reason. Spans are in seconds."""

from linklens.detect.settings import WEEK

# Each link against its own past. A change is 2 (a - b) / (a + b): 0.1 is a tenth more, and 0.67 is double.

# The season is the median of this many days, which outvotes two faults and learns a habit on its third day.
SEASON_DAYS = 5
# Records cover this span, so that a weekly job is in them several times.
MEMORY = 4 * WEEK
# Most bursts are over within the first span, and most transfers within the second.
BRIEF, LONG = 1800, 5400
# Times of day that differ by less than this many of a link's day-to-day changes are averaged.
ALIKE = 3.0
# Past this change, a rise counts little more and a drop half. Otherwise wild links would take every page.
FULL_CHANGE = 0.6
# Added to every record, so that a very steady link does not page for a few percent.
LEAST_CHANGE = 0.07
# A symptom must pass the link's habit by this factor. Noise alone does so by less.
MARGIN = 1.3
# A change is a fault at this share of what the link is known for: habit, wander and the least change.
FAULT_SHARE = 0.7
# This share of a load is nothing: keepalives on a dead port, or an idle port beside the largest.
NEGLIGIBLE = 1e-3
# A link with less than this share of the largest link's load is a single host, and its pauses are no outage.
MINOR = 1e-4
# A link that keeps less than this share of its load has not recovered, and that is never learned as normal.
COLLAPSE = 0.1
# A flood is this multiple of the link's peak. Bursty links double theirs now and then.
FLOOD = 2.5
# A full link, or a policer, holds the load within this share.
FLAT = 0.01
# No lesser surprise pages, however much of the budget is left. Calm traffic stays below it.
PAGE_FLOOR = 1.2
# A claim to a page grows with this power of the link's size: a link 1,000 times smaller has half the claim.
SIZE_WEIGHT = 0.1

# The network as a whole. A step is a link's change from one window to the next, less that of its season.

# The level follows in two or three windows. Slower ones lagged behind the day, and Q grew with the lag.
LEVEL_GAIN = 0.3
# This share of a link's steps are below its usual one. The median would overlook how bursty a network is.
USUAL_SHARE = 0.8
# A jump is measured against the move that its link exceeds about five times a week.
RARE_SHARE = 0.005
# A change of this many usual steps is an event, which the level does not follow.
GATE = 6.5
# The gate doubles in this time, so an event becomes a level within hours, and a huge one within a day or two.
PATIENCE = 4 * 3600
# A link may move at some hour as far as it did around then on this many of the last seven days.
HABIT_DAYS = 5
# That habit weighs this little beside the scale that all links share in Q, so it tells only at a sharp edge.
HABIT_WEIGHT = 0.05
# The calmest share of the sample, on which the components are fitted. Bursts would become components.
KEPT_SHARE = 0.55
# Q alarms once its root is this share of the usual steps of all links together, however often it gets there.
CEILING = 0.37
# But the ceiling is at least this many deviations of Q above what the habits of the hour lead one to expect.
ALLOWANCE = 10.0
# Nor is it nearer to the median Q than this many times the way from the lowest tenth to the median, in
# logarithms. Where traffic is all bursts, half of the windows would alarm.
BULK = 1.3
# Four statistics share alpha. Taking this off the largest of their scores leaves each about a quarter.
SHARING = 0.35
# Unrest is what jumps score above the first, averaged at the second: over three or four windows.
UNREST_SCORE, UNREST_GAIN = 2.0, 0.3
# A hard fault alarms for this long. After that it is an open incident, and the window is no news.
NEWS = 2 * 3600
