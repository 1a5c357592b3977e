"""Time and peak memory of `read_table` on 600,000 synthetic rows of 20 columns."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from jaxveh.tables.read import read_table

BLOCK, BLOCKS, COLUMNS = 10_000, 60, 20


def measure(path: Path) -> None:
    began = time.process_time()
    frame = read_table(path).frame
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    size = path.stat().st_size / 1e6
    print(f"{path.name:20} {frame.shape} {size:4.0f} MB: {seconds:4.1f} CPU-s, peak {peak:.0f} MB")


def write(folder: Path) -> None:
    values = np.random.default_rng(0).normal(0, 1000, (BLOCK, COLUMNS)).round(4)
    block = pd.DataFrame(values, columns=[f"channel{index}" for index in range(COLUMNS)])
    for name, marks in {"commas.csv": ",.", "decimal_commas.csv": ";,"}.items():
        header, body = block.to_csv(sep=marks[0], decimal=marks[1], index=False).split("\n", 1)
        (folder / name).write_text(f"{header}\n{body * BLOCKS}")
    frame = pd.concat([block] * BLOCKS, ignore_index=True)
    frame.to_parquet(folder / "table.parquet")
    scipy.io.savemat(folder / "table.mat", {name: frame[name].to_numpy() for name in frame})


if __name__ == "__main__":
    if len(sys.argv) > 1:
        (write if Path(sys.argv[1]).is_dir() else measure)(Path(sys.argv[1]))
    else:  # Each step has a process of its own, so that its peak memory is its own.
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, __file__, folder], check=True)
            for path in sorted(Path(folder).iterdir()):
                subprocess.run([sys.executable, __file__, path], check=True)
