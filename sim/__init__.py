"""The physics: the Bloch kernel, samples, and the simulated instrument."""

from sim.sample import Line, Sample, load_sample
from sim.solver import simulate

__all__ = ["Line", "Sample", "load_sample", "simulate"]
