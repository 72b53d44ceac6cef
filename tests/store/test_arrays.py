"""Arrays come back from their stored bytes as they were, or not at all."""

import numpy as np
import pytest

from linklens.store import arrays, parts

ARRAYS = {
    "single": np.array(7),
    "none": np.empty((3, 0), np.float32),
    "turned": np.arange(12.0).reshape(3, 4).T,
    "flags": np.array([True, False, True]),
}


@pytest.mark.parametrize("size", [1, 50, 10_000])
def test_parts_of_any_size_give_the_arrays_back(size):
    found = parts.join(map(bytes, parts.split(ARRAYS, size)))

    assert list(found) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_a_large_array_comes_back_and_can_be_changed():
    found = parts.join(map(bytes, parts.split({"large": np.arange(1e6)}, 1 << 20)))["large"]
    found += 1

    np.testing.assert_array_equal(found, np.arange(1e6) + 1)


def test_a_change_to_any_byte_and_a_cut_at_any_place_are_noticed():
    (data,) = map(bytes, parts.split(ARRAYS, 10_000))
    for place in range(len(data)):
        for damaged in data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]:
            with pytest.raises(ValueError, match="the stored arrays are"):
                parts.join(iter([damaged]))


@pytest.mark.parametrize("width", [41, 500])
def test_windows_come_back_however_many_values_they_lack(width):
    random = np.random.default_rng(0)
    values = random.lognormal(18, 1, (101, width))
    values[random.random(values.shape) < np.linspace(0, 1, 101)[:, None]] = np.nan

    found = arrays.observed_matrix(arrays.observed_blobs(values), width + 1)

    np.testing.assert_array_equal(found, np.c_[values, np.full(101, np.nan)])


def test_retired_links_take_no_room_in_a_window():
    values = np.random.default_rng(0).lognormal(18, 1, (1, 200))

    (blob,) = arrays.observed_blobs(np.c_[np.full((1, 20_000), np.nan), values])

    assert len(blob) < 1.05 * values.nbytes
