"""ASAM MDF logs, with all channels on one clock."""

import collections
from pathlib import Path

import numpy as np
import pandas as pd

from jaxveh.errors import InputError
from jaxveh.tables.table import Table, check_shape

TIME_SYNC = 1  # A master channel may also be an angle or a distance.


def read_mdf(path: Path) -> Table:
    """A row for each time stamp in the file, `t`, and NaN where a channel has no sample then."""
    try:
        import asammdf
        from asammdf.blocks.mdf_common import Group
    except ImportError:
        raise InputError("MDF files need asammdf; run: pip install 'jaxveh[mdf]'") from None

    with asammdf.MDF(path) as file:
        groups: list[Group] = list(file.groups)
        wanted = [
            (None, number, index)
            for number, group in enumerate(groups)
            if (master := file.masters_db.get(number)) is not None
            and getattr(group.channels[master], "sync_type", TIME_SYNC) == TIME_SYNC
            for index in range(len(group.channels))
            if index != master
        ]
        longest = max((group.channel_group.cycles_nr for group in groups), default=0)
        check_shape(longest, len(wanted))
        signals = file.select(wanted, ignore_value2text_conversions=True, validate=True)

    signals = [each for each in signals if each.samples.ndim == 1]
    signals = [each for each in signals if each.samples.dtype.kind in "biuf" and len(each)]
    if not signals:
        raise InputError("holds no channels of numbers over time; decode any bus frames first")
    # To the nanosecond, so that 3 × 0.1 s and 30 × 0.01 s share a row.
    stamps = [signal.timestamps.round(9) for signal in signals]
    t = np.unique(np.concatenate(stamps))
    check_shape(len(t), len(signals) + 1)

    counts = collections.Counter(["t", *(signal.name for signal in signals)])
    columns, units = {"t": t}, {"t": "s"}
    for signal, times in zip(signals, stamps, strict=True):
        name = signal.name if counts[signal.name] == 1 else f"{signal.name}.{signal.group_index}"
        columns[name] = np.full(len(t), np.nan)
        columns[name][np.searchsorted(t, times)] = signal.samples
        if signal.unit.strip():
            units[name] = signal.unit.strip()
    return Table(str(path), pd.DataFrame(columns, pd.RangeIndex(1, len(t) + 1)), units)
