"""One run: its set-up, its recorder, its goal, its live state, and who owns the device."""
