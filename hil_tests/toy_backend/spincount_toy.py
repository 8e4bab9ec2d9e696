"""A backend in a package of its own, which uses public names alone. `--backend toy:31` holds 31 mM."""

import numpy as np

import sim
from firmware_bridge import Capabilities, Connector, InputError, Pace

HZ_PER_PPM = 10.7084  # of 13C at 1 T


class ToyConnector(Connector):
    ADDRESS = "MM"

    @property
    def capabilities(self):
        return Capabilities(streams=False)

    def backend(self, seed):
        return Toy(self.rig, float(self.address), np.random.default_rng(seed))


class Toy:
    """Like a bench, it takes the whole drive and then gives all the readings."""

    def __init__(self, rig, concentration_mM, random):
        self.rig, self.concentration_mM, self.random = rig, concentration_mM, random

    def prepare(self, request):
        if request.feedback:
            raise InputError("the toy cannot run a feedback method")
        return Pace(stride_ticks=request.ticks, lead_ticks=request.ticks, clocked=False)

    def start(self, ring):
        self.ring, self.played = ring, False
        ring["latency_us"] = np.nan

    def exchange(self, commanded, wanted):
        if self.played:
            return
        self.played, rows = True, self.ring[:commanded]
        ppm, weights, t1_s, t2_s = np.array([(x.ppm, x.weight, x.t1_s, x.t2_s) for x in sim.load_sample().lines]).T
        spins = {"precession_hz": ppm * HZ_PER_PPM, "nutation_hz": ppm * HZ_PER_PPM * self.rig.nutation_per_precession}
        signal = self.concentration_mM * sim.simulate(rows["command"], **spins, t1_s=t1_s, t2_s=t2_s, weights=weights)
        rows["mx"], rows["my"] = self.random.normal([signal.real, signal.imag], self.rig.noise)
        rows["drive"], rows["valid"], rows["temperature_k"] = rows["command"], 1, self.rig.temperature_k

    def close(self):
        self.ring = None

    def traffic(self):
        return ""
