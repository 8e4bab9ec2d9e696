"""The run file, and the header and calibration that it holds."""
