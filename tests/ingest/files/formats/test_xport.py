import subprocess

import numpy as np
import pytest

from linklens.ingest.files import InputError, ReadOptions, read_files
from tests.support import program

START = 1_700_000_400
RATES = np.array([[100.0, 7], [300, 9], [250, 2], [50, 4]])


@pytest.fixture(scope="module")
def xport(tmp_path_factory):
    """Exports a database whose counters ran at RATES in the five-minute intervals from START."""
    folder = tmp_path_factory.mktemp("rrd")

    def rrdtool(*arguments):
        command = [program("rrdtool"), *map(str, arguments)]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout

    sources = [f"DS:{name}:COUNTER:600:U:U" for name in ("in", "out")]
    rrdtool("create", "port.rrd", "-b", START - 300, "-s", 300, *sources, "RRA:AVERAGE:0.5:1:50")
    counters = np.vstack([[0, 0], np.cumsum(RATES * 300, axis=0)]).astype(int)
    rrdtool("update", "port.rrd", *(f"{START + 300 * row}:{a}:{b}" for row, (a, b) in enumerate(counters)))

    def xport(*flags, legends=("in", "out")):
        definitions = [f"DEF:{name}=port.rrd:{name}:AVERAGE" for name in ("in", "out")]
        columns = [f"XPORT:{name}:{legend}" for name, legend in zip(("in", "out"), legends, strict=True)]
        output = rrdtool("xport", *flags, "-s", START - 300, "-e", START + 1800, *definitions, *columns)
        (folder / "export").write_bytes(output)
        return folder / "export"

    return xport


@pytest.mark.parametrize("flags", ["", "--showtime", "--enumds", "--json", "--json --showtime"])
def test_rows_start_one_step_before_their_time(xport, flags):
    table = read_files([xport(*flags.split())])
    assert (table.links, table.window_seconds) == (("in", "out"), 300)
    assert table.times.tolist() == [START, START + 300, START + 600, START + 900]
    np.testing.assert_array_equal(table.values, RATES)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_legends_that_break_the_format_or_are_empty(xport, flags):
    assert read_files([xport(*flags, legends=('R&D <Zürich> "in"', ""))]).links == (
        'R&D <Zürich> "in"',
        "column 2",
    )


def test_longer_windows_hold_the_mean(xport):
    table = read_files([xport()], ReadOptions(window_seconds=600))
    assert table.times.tolist() == [START, START + 600]
    np.testing.assert_allclose(table.values, [[200, 8], [150, 3]])


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_export_cut_short_is_refused(xport, flags):
    path = xport(*flags)
    path.write_text(path.read_text()[:-40])
    with pytest.raises(InputError, match="whole output of `rrdtool xport`"):
        read_files([path])
