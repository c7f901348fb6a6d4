"""Arrays in, frozen results out: no I/O, no clock and no global randomness."""
