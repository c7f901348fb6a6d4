"""The sentences that the loop writes. These functions only word what they are given."""
