"""Checking incoming ids, scores and answers, and recording the rows made from them."""
