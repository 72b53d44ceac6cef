import numpy as np
import pytest

from linklens.ingest.files import InputError, read_files, read_labels
from linklens.ingest.table import Table
from tests.support import shared

START = 1_700_000_400
TABLE = Table(("a",), START + 600 * np.arange(4), np.ones((4, 1)), 600)


def labels_of(folder, labels, step=600, start=START):
    rows = [f"{start + step * row},{label},note\n" for row, label in enumerate(labels)]
    (folder / "labels.csv").write_text("Time,Label,kind\n" + "".join(rows))
    return read_labels(folder, TABLE).tolist()


def test_windows_without_a_label_are_unknown(tmp_path):
    assert labels_of(tmp_path, [1, "-1.0", "Normal"], start=START - 600) == [-1, 1, 0, 0]


def test_labels_are_spelled_like_any_other_numbers(tmp_path):
    assert labels_of(tmp_path, [1, "−1", "n/a", "NaN"]) == [1, -1, 0, 0]


def test_a_window_takes_the_worst_of_its_labels(tmp_path):
    assert labels_of(tmp_path, [1, 1, -1, 1, 1, 0, 0, -1], step=300) == [1, -1, 0, -1]


def test_labels_that_would_be_misread_are_refused(tmp_path):
    with pytest.raises(InputError, match="as if 1 meant abnormal"):
        labels_of(tmp_path, [0, 0, 1, 0])
    with pytest.raises(InputError, match="line 3: the label '2'"):
        labels_of(tmp_path, [1, 2])
    with pytest.raises(InputError, match="no label falls in a window"):
        labels_of(tmp_path, [1, -1], start=START + 86_400)


def test_week_labels_line_up_with_their_week():
    folder = shared("data/abilene-weeks")
    table = read_files([folder / "Week3.dat"])
    for path in (folder, folder / "Week3label.dat"):
        np.testing.assert_array_equal(read_labels(path, table), np.loadtxt(folder / "Week3label.dat"))
