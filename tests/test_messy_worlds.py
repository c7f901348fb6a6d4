"""A few runs of the worlds of `python -m benchmarks messy`."""

import pytest

from benchmarks.evidence._worlds import WORLDS
from benchmarks.evidence.messy import HALF, JUST_OVER, measure

# Related rows only make luck count for more, so taking them as unrelated fails one run in six.
RUNS = {"repeated_rows": 20, "clustered_file": 20, "clustered_import": 16, "sorted_file": 5}
RUNS["drift"] = 20


@pytest.mark.parametrize("name", WORLDS)
def test_an_error_just_over_the_tolerance_is_not_certified(name):
    runs = RUNS.get(name, 2)
    assert measure(name, JUST_OVER, runs).false <= 0.05 * runs


@pytest.mark.parametrize("name", WORLDS)
def test_an_error_of_half_the_tolerance_is_automated(name):
    assert measure(name, HALF, 2).automated >= 0.5
