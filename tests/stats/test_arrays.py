import numpy as np
import pandas as pd
import polars as pl
import pytest

import truing
from truing.errors import InputError


@pytest.mark.parametrize("column", [np.asarray, pd.Series, pl.Series])
def test_float32_scores_tie_with_the_same_ones_in_float64(column):
    stated = np.repeat([0.7, 0.9, 0.95], 400)
    single = column(stated.astype(np.float32))
    assert truing.drift(stated, single).psi == 0
    assert truing.certify(single, stated > 0.9, max_error="2%").threshold == 0.95


def test_a_masked_label_is_no_label():
    rate = truing.error_rate(np.ma.array([1, 0, 1], mask=[False, False, True]))
    assert (rate.count, rate.total) == (1, 2)


@pytest.mark.parametrize("weight", [-1, 1e300, 1e-300])
def test_weights_that_would_overflow_are_refused(weight):
    with pytest.raises(InputError, match="from 1e-50 to 1e50"):
        truing.certify([0.9], [1], max_error="2%", weights=[weight])
    with pytest.raises(InputError, match="row 1: weight"):
        truing.evaluate({"probability": [0.9], "label": [1], "weight": [weight]})
