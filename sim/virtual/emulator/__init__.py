"""The board's firmware image, run in rp2040js and wired to the simulator."""
