"""A seeded, closed-loop reheater with labelled faults."""

from softsensor.simulator.faults import Fault, FaultKind, Incident
from softsensor.simulator.instruments import INPUTS, INSTRUMENTS, TARGET, TWIN, WATCHED
from softsensor.simulator.run import START_MS, Run, simulate

__all__ = [
    "INPUTS",
    "INSTRUMENTS",
    "START_MS",
    "TARGET",
    "TWIN",
    "WATCHED",
    "Fault",
    "FaultKind",
    "Incident",
    "Run",
    "simulate",
]
