"""Counting true answers from scores and a sample of labels."""
