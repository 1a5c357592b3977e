"""A million single-track vehicles and 100,000 full cars: the time, and the peak memory.

Each is one `jaxveh sweep` command with an empty compilation cache. Needs Linux or macOS.

    python benchmarks/scale.py [--fraction 0.1] [--only full_car] [--duration 600]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
MEMORY_LIMIT = 2e9
SWEEPS = {
    "single_track": (1_000_000, "single_track_sweep.toml"),
    "full_car": (100_000, "full_car_sweep.toml"),
}


def measure(name: str, fraction: float, duration: float | None) -> bool:
    """Print one sweep's figures, and return whether it kept within the memory limit."""
    count, file = SWEEPS[name]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from jaxveh.cli import main; main()", "sweep"]
        command += [str(EXAMPLES / file), "--out", folder, "--count", str(round(count * fraction))]
        command += ["--set", f"duration={duration}"] if duration else []
        began = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"})
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        if status:
            sys.exit(f"the {name} sweep failed")
        summary = json.loads(Path(folder, "summary.json").read_text())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{name}: {summary['vehicles']:,} vehicles, {summary['failed']:,} failed; "
        f"{wall:.0f} s in all ({usage.ru_utime + usage.ru_stime:.0f} CPU-s), "
        f"{summary['compile_seconds']:.0f} s to compile, {summary['run_seconds']:.0f} s to run; "
        f"{summary['vehicle_seconds'] / summary['run_seconds']:,.0f} vehicle-seconds per second; "
        f"peak memory {peak / 1e9:.2f} GB",
        flush=True,
    )
    return peak < MEMORY_LIMIT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fraction", type=float, default=1.0, help="of the full counts")
    parser.add_argument("--only", choices=SWEEPS)
    parser.add_argument("--duration", type=float, help="of each run [s]")
    options = parser.parse_args()
    names = [options.only] if options.only else SWEEPS
    within = [measure(name, options.fraction, options.duration) for name in names]
    sys.exit(0 if all(within) else "a sweep took more than 2 GB")
