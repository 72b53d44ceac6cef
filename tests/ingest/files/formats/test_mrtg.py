import time

import numpy as np
import pytest

from linklens.ingest.files import InputError, read_files
from tests.support import program, run


def test_a_log_that_mrtg_wrote(tmp_path):
    """Polls 17 seconds past the mark, and then long enough ago that the first reach the half-hour lines."""
    start = (int(time.time()) // 1800 - 200) * 1800
    polls = (
        start
        + 17
        + np.r_[300 * np.arange(25), 7200 + 3000 * np.arange(1, 61), 187_200 + 300 * np.arange(1, 4)]
    )
    for moment in polls.tolist():
        counters = (str((moment - start) * rate) for rate in (1_000_000, 250_000))
        run(program("rateup"), f"{tmp_path}/", "r1_2", str(moment), "u", *counters, "125000000")
    for moment in polls[-3:].tolist():
        run(program("rateup"), f"{tmp_path}/", "cpu", str(moment), "g", "40", "60", "100")
    (tmp_path / "mrtg.log").write_text("Daemonizing MRTG ...\n")

    table = read_files([tmp_path])

    assert (table.links, table.window_seconds, table.unit) == (("r1_2:in", "r1_2:out"), 300, "bit/s")
    # The zeros from before MRTG began are no outage.
    assert start <= table.times[0] <= start + 3600
    assert table.times.tolist() == list(range(table.times[0], polls[-1] - 300, 300))
    np.testing.assert_allclose(table.values, np.tile([8e6, 2e6], (len(table.times), 1)), rtol=1e-3)


LOG = """1700006400 900 800
1700006400 10 1 99 99
1700006100 0 0 0 0
1700005800 30 3 99 99
1700005500 40 4 99 99
1700004600 50 5 99 99
1700002800 7 7 99 99
1700001000 0 0 0 0
1699999200 0 0 0 0
"""


def test_each_line_covers_the_time_since_the_one_below(tmp_path):
    (tmp_path / "r1.log").write_text(LOG)
    table = read_files([tmp_path / "r1.log"])
    assert table.times.tolist() == list(range(1_700_002_800, 1_700_006_400, 300))
    assert (table.values[:, 1] / 8).tolist() == [5] * 6 + [4] * 3 + [3, 0, 1]
    (tmp_path / "r1.log").write_text(LOG.replace("1700005500", "1700005900"))
    with pytest.raises(InputError, match="line 5: this line is not older"):
        read_files([tmp_path / "r1.log"])
