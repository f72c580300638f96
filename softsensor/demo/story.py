"""What the demo puts the daemon through. A row is one simulated minute."""

import json
import time

from softsensor.simulator import INPUTS, INSTRUMENTS, TARGET, Fault, FaultKind, Run, simulate
from softsensor.times import MINUTE_MS, SECOND_MS

SENSOR = "simulated-reheat"
TOPIC = "plant/unit1/readings"
UNIT = INSTRUMENTS[TARGET].unit
HORIZON_ROWS = 5
FAULT_K = 8.0  # plain to see on a terminal's chart

# Days of history at full speed, then hours at a pace that can be watched.
LIVE_ROW = 2 * 24 * 60 + 7 * 60
FAULT_ROW = LIVE_ROW + 150
END_ROW = FAULT_ROW + 150


def simulate_story(seed: int) -> Run:
    """It ends at the present time."""
    now_ms = round(time.time() * SECOND_MS) // MINUTE_MS * MINUTE_MS
    fault = Fault(FaultKind.STEP, FAULT_ROW * MINUTE_MS, FAULT_K)
    return simulate(seed, END_ROW * MINUTE_MS, faults=[fault], start_ms=now_ms - (END_ROW - 1) * MINUTE_MS)


def config_text(broker_url: str) -> str:
    """A cold start with default settings: the daemon is told nothing about the unit or the fault."""
    units = "".join(f'{tag} = {{ unit = "{INSTRUMENTS[tag].unit}" }}\n' for tag in (TARGET, *INPUTS))
    return f"""
[mqtt]
url = "{broker_url}"
protocol = "3.1.1"

[[source]]
topic = "{TOPIC}"
format = "json"

[[sensor]]
name = "{SENSOR}"
target = "{TARGET}"
inputs = {json.dumps(INPUTS)}
period = "1min"
horizons = ["0s", "{HORIZON_ROWS}min"]

[sensor.tags]
{units}"""
