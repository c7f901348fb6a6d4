"""Comparing two models, or two wordings, on the same items."""
