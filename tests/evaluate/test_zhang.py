import gzip
from datetime import UTC, datetime

import numpy as np
import pytest

from linklens.cli.data.sources import Source
from linklens.ingest.files import InputError

ATLA_M5_TO_CHICAGO = 5 * (0 * 12 + 2)
INSIDE_WASHINGTON = 5 * (11 * 12 + 11)


def write_week(path, level):
    """Two flows are measured, the first higher in every other row. All estimates are 9."""
    rows = np.tile([0, 9, 9, 9, 9], (2, 144))
    rows[:, ATLA_M5_TO_CHICAGO] = level, 3 * level
    rows[:, INSIDE_WASHINGTON] = 300
    text = "".join(" " + " ".join(map(str, row)) + "\n" for row in rows.tolist()) * 1008
    path.write_bytes(gzip.compress(text.encode(), 1))


def august(day):
    return int(datetime(2004, 8, day, tzinfo=UTC).timestamp())


def test_flows_become_link_loads_at_their_true_dates(tmp_path):
    write_week(tmp_path / "X20.gz", 150)
    write_week(tmp_path / "X21.gz", 600)
    table = Source([str(tmp_path)]).load()
    assert table.times.tolist() == list(range(august(7), august(20), 600))
    assert len(table.links) == 41
    path = ("ATLA-M5:ATLAng", "ATLAng:IPLSng", "IPLSng:CHINng")
    for link, loads in zip(table.links, table.values.T, strict=True):
        # 300 hundred bytes in five minutes are 800 bit/s. The day that both files hold comes from X20.
        expected = np.where(table.times < august(14), 800, 3200) if link in path else 0
        np.testing.assert_allclose(loads, 800 if link == "WASHng:WASHng" else expected)


def test_a_broken_download_is_refused(tmp_path):
    (tmp_path / "X01.gz").write_bytes(gzip.compress(b"1 2 3\n"))
    with pytest.raises(InputError, match="2016 rows of 720 numbers"):
        Source([str(tmp_path / "X01.gz")]).load()
