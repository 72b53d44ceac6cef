from datetime import datetime, timedelta

import numpy as np
import pytest

from linklens.ingest.files import ReadOptions, read_files
from tests.support import write_csv

START = datetime(2024, 2, 1, 21)
UNIX_START = 1_706_817_600  # In Berlin.
RATES = np.array([[4631565.1667, 100.5], [2e6, 3e5], [np.nan, np.nan], [1e6, 0]])
ENGLISH = ("Date Time", "Traffic Total", "Traffic In", "Traffic Out", "volume", "speed", "Sums (of 4 values)")
GERMAN = (
    "Datum/Uhrzeit",
    "Summe",
    "Eingehend",
    "Ausgehend",
    "Volumen",
    "Geschwindigkeit",
    "Summen (4 Werte)",
)


def export(path, words, stamp):
    time, *channels, volume, speed, sums = words
    names = [f"{channel} ({kind})" for channel in [*channels, "Errors"] for kind in (volume, speed)]
    header = [name + raw for name in [time, *names, "Coverage"] for raw in ("", "(RAW)")]
    rows = []
    for hour, rates in enumerate(RATES):
        end = START + timedelta(hours=hour + 1)
        cells = [stamp(end - timedelta(hours=1), end), (end - datetime(1899, 12, 30, 1)) / timedelta(days=1)]
        for rate in (rates.sum(), *rates):
            formatted = [f"{rate * 3600 / 1024:,.0f} KByte", rate * 3600, f"{rate / 125:,.0f} kbit/s", rate]
            cells += [""] * 4 if np.isnan(rate) else formatted
        rows.append([*cells, "0 #", 0, "0 #/s", 0, "100 %", "0000010000"])
    return write_csv(path, header, [*rows, [sums, "", "9 KByte", *[""] * (len(header) - 3)]])


@pytest.mark.parametrize(
    ("words", "stamp"),
    [
        (ENGLISH, "{:%-m/%-d/%Y %-I:%M:%S %p} - {:%-I:%M:%S %p}".format),
        (ENGLISH, "{:%d/%m/%Y %H:%M:%S} - {:%H:%M:%S}".format),
        (ENGLISH, "{1:%-m/%-d/%Y %-I:%M:%S %p}".format),
        (GERMAN, "{:%d.%m.%Y %H:%M:%S} - {:%H:%M:%S}".format),
    ],
    ids=["averages", "day first", "single polls", "German"],
)
def test_raw_speeds_become_bits_from_the_start_of_their_range(tmp_path, words, stamp):
    table = read_files(
        [export(tmp_path / "historicdata.csv", words, stamp)], ReadOptions(timezone="Europe/Berlin")
    )
    assert (table.links, table.window_seconds, table.unit) == (words[2:4], 3600, "bit/s")
    assert table.times.tolist() == [UNIX_START + 3600 * hour for hour in (0, 1, 3)]
    np.testing.assert_allclose(table.values, RATES[[0, 1, 3]] * 8)
