"""What each option that names a column means, in Python and on the command line.

This module imports nothing, so that ``truing --help`` stays quick.
"""

COLUMN_HELP = {
    "expected": "The column of true answers.",
    "predicted": "The column of the model's answers.",
    "confidence": "The column of the model's confidence in its answer.",
    "label": "The column of true answers to a yes/no question.",
    "probability": "The column of the model's probability of yes.",
    "second_label": "The column of a second labeller's answers.",
    "id": "The column that identifies each item.",
    "time": "The column that says when each item was scored.",
    "weight": "The column of sampling weights: how many items a row stands for.",
    "inclusion_probability": "The column of each item's chance of being drawn for labelling.",
    "sampled": "The column that says which items were drawn for labelling.",
    "amount": "The column of each item's amount of money.",
    "model_column": "The column that names the model behind each score.",
    "cluster": "The column whose value related rows share, such as a document's or customer's id.",
}
