import pytest

from truing.inputs.read import read_scored
from truing.policy.question import Question


@pytest.mark.parametrize(
    "written",
    ["$50", "US$ 50", "50 EUR", "R50", "RM50", "Rs. 50", "Rp 50", "50 kr.", "50 Kč", "50円"],
)
def test_a_column_of_amounts_and_a_money_field_know_the_same_currencies(written):
    table = {"label": [1], "probability": [0.9], "amount": [written]}
    assert read_scored(table, needs=["amount"]).amount.tolist() == [50]
    assert Question(kind="field", field_type="money").same(written, "50.00")
