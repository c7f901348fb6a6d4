import pytest

import truing

SCORES = {"label": ["deny", "approve"], "p_approve": [0.2, 0.9]}


def costs(tmp_path, text):
    (tmp_path / "costs.csv").write_text(text)
    return truing.fit(SCORES, cost_matrix=tmp_path / "costs.csv").rule.costs


@pytest.mark.parametrize(
    "text",
    [
        "truth,deny,approve\ndeny,0,5\napprove,20,0\n",
        "Prices\n\n;Approve;Deny\nDeny;5,00 €;\nApprove;;20,00 €\n",
        "approve,remarks,deny,truth\n5,checked,0,deny\n0,,20,approve\n",
        "Predicted,deny,approve\ndeny,0,20\napprove,5,0\n",
    ],
)
def test_ways_of_laying_out_prices(tmp_path, text):
    assert costs(tmp_path, text) == ((0, 5), (20, 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("truth,deny,approve\ndeny,0,5\nDeny,0,6\napprove,20,0\n", "two prices"),
        ("truth,deny,approve,approve\ndeny,0,5,6\napprove,20,0,0\n", "two prices"),
        ("truth,deny,aprove\ndeny,0,5\napprove,20,0\n", "no price for answering 'approve'"),
        ("deny,approve\n0,5\n20,0\n", "no cost matrix"),
    ],
)
def test_unclear_prices_are_refused(tmp_path, text, message):
    with pytest.raises(truing.InputError, match=message):
        costs(tmp_path, text)
