"""Seeded simulations that are too long for the tests."""
