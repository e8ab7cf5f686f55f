"""Which bin: schemes as data, and lookup by words."""
