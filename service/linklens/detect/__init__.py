"""The mathematics: arrays in, arrays out, with no I/O, clock or framework."""
