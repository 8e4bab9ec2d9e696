"""From a magnet's log to a learned regulator, and how the regulators compare."""
