"""The tick's decision: observation, toggle, then chirp or spoil."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from firmware_bridge.compiled import bind_span, compiled_as, shared_function, tick_function
from firmware_bridge.rig import Rig
from policies.dense import forward
from policies.loading import PolicySet
from policies.observation import (
    CHIRP,
    POLARISE,
    TOGGLE_INPUTS,
    command,
    may_toggle,
    new_memories,
    observe,
    toggle,
)
from sim.polarising import Schedule

_NEVER = 2**62


class Frozen(NamedTuple):
    """A trained network, and what its inputs are divided by."""

    network: Any  # a Dense, or a Session for a graph that compiled code cannot run
    scales: np.ndarray


class View(NamedTuple):
    """What the decisions of one run see and remember."""

    ring: np.ndarray
    memories: np.ndarray  # of one entry
    lead: int  # how many ticks old the latest reading is
    nominal_k: float

    @classmethod
    def of(cls, rig: Rig, ring: np.ndarray) -> "View":
        return cls(ring, new_memories(rig), 1 + rig.delay_ticks, rig.temperature_k)


def bind_decision(
    policies: PolicySet, rig: Rig, ring: np.ndarray, schedule: Schedule | None = None
) -> Callable[[int, int], None]:
    """A call that writes the command and phase of the ticks from `start` up to `stop`, for one run."""
    view, compiled = View.of(rig, ring), all(policy.dense for policy in policies)
    networks = [
        Frozen(policy.dense if compiled and policy.dense else policy.session, np.array(policy.card.scales))
        for policy in policies
    ]
    fixed = (*networks, policies.toggle.card.max_dwell_ticks or _NEVER, np.zeros(len(TOGGLE_INPUTS), np.float32))
    if compiled:
        decide = bind_span(_decide, view, *fixed)
    else:
        decide = partial(_decide.py_func, view, *fixed)  # type: ignore[attr-defined]
        decide.func(View.of(rig, ring[:1].copy()), *fixed, 0, 1)  # so that no step is loaded in the middle of a run
    if schedule is None:
        return decide
    polarising = bind_span(_polarising, schedule, ring, view.memories)

    def decide_between_polarisings(start: int, stop: int) -> None:
        for tick in range(start, stop):
            if not polarising(tick, tick + 1):
                decide(tick, tick + 1)

    return decide_between_polarisings


@tick_function
def _polarising(schedule: Schedule, ring: np.ndarray, memories: np.ndarray, tick: int, _stop: int) -> bool:
    """Writes the tick if it is one of polarising. The policies then start afresh, with a chirp."""
    row, memory = ring[tick & (len(ring) - 1)], memories[0]
    row["polarise"] = on = (tick + schedule.skipped_ticks) % schedule.period_ticks < schedule.polarise_ticks
    if on:
        row["command"], row["phase"] = 0.0, POLARISE
        memory["phase"], memory["runtime_ticks"], memory["peak"] = CHIRP, 0, 0.0
    return on


@tick_function
def look(view: View, tick: int, scales: np.ndarray, inputs: np.ndarray) -> None:
    """Observes what is known when the command of `tick` is due. Before the first sample, that is silence."""
    ring, memory, mask = view.ring, view.memories[0], len(view.ring) - 1
    drive = np.float64(ring[(tick - 1) & mask]["command"]) if tick else 0.0
    if tick < view.lead:
        observe(memory, 0j, drive, view.nominal_k, scales, inputs)
    else:
        row = ring[(tick - view.lead) & mask]
        observe(memory, np.complex128(complex(row["mx"], row["my"])), drive, row["temperature_k"], scales, inputs)


@tick_function
def write(view: View, tick: int, action: float) -> None:
    row, memory = view.ring[tick & (len(view.ring) - 1)], view.memories[0]
    row["phase"] = memory["phase"]
    row["command"] = command(memory, action)


@compiled_as(lambda network, inputs: forward(network, inputs))
def _infer(network: Any, inputs: np.ndarray) -> float:
    network.inputs[:] = inputs
    return network()


@shared_function
def _ask(view: View, tick: int, policy: Frozen, inputs: np.ndarray) -> float:
    seen = inputs[: len(policy.scales)]
    look(view, tick, policy.scales, seen)
    return _infer(policy.network, seen)


@shared_function
def act(
    view: View, tick: int, chirp: Frozen, spoil: Frozen, logit: float, max_dwell_ticks: int, inputs: np.ndarray
) -> float:
    """Toggles as `logit` says, and gives the action of the network whose phase it then is."""
    memory = view.memories[0]
    toggle(memory, logit, max_dwell_ticks)
    action = _ask(view, tick, chirp if memory["phase"] == CHIRP else spoil, inputs)
    return action if math.isfinite(logit) else math.nan


@tick_function
def _decide(
    view: View,
    chirp: Frozen,
    spoil: Frozen,
    toggler: Frozen,
    max_dwell_ticks: int,
    inputs: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for tick in range(start, stop):
        logit = _ask(view, tick, toggler, inputs) if may_toggle(view.memories[0]) else 0.0
        write(view, tick, act(view, tick, chirp, spoil, logit, max_dwell_ticks, inputs))
