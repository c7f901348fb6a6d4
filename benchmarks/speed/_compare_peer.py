"""A paired comparison as an analyst would script it with pandas, scikit-learn and SciPy.

Usage: _compare_peer.py BASELINE CANDIDATE. It draws nothing, and so does less than Truing does.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn import metrics


def describe(right, score):
    gaps = pd.Series(right - score).groupby(np.ceil(score * 15).clip(1)).sum()
    errors = np.cumsum(~right[np.argsort(-score)]) / np.arange(1, len(score) + 1)
    return {
        "accuracy": right.mean(),
        "ece": gaps.abs().sum() / len(score),
        "brier": metrics.brier_score_loss(right, score),
        "log_loss": metrics.log_loss(right, score),
        "auc": metrics.roc_auc_score(right, score),
        "automation": np.flatnonzero(errors <= 0.02).max(initial=0) / len(score),
    }


def main(baseline, candidate):
    both = pd.read_csv(baseline).merge(pd.read_csv(candidate), on="id", validate="1:1")
    old, new = ((both.expected_x == both[f"predicted_{side}"]).to_numpy() for side in "xy")
    print(describe(old, both.confidence_x.to_numpy()), describe(new, both.confidence_y.to_numpy()))
    print(binomtest(int((old & ~new).sum()), int((old != new).sum())))
    print(both[old & ~new].nlargest(20, "confidence_y"))


if __name__ == "__main__":
    main(*sys.argv[1:])
