"""Timings beside peers, and the long simulations. Run ``python -m benchmarks --help``."""
