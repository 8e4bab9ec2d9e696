"""Holds the field during a run."""
