"""Sweeps on stand-ins for GPUs: each reports a card's memory, and computes on the CPU."""

import collections
import dataclasses
import threading
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.batch import chunks, devices, study
from jaxveh.batch.folder.store import ChunkStore
from jaxveh.compiler import paths

PATIENCE = 60  # Seconds, after which a wait is taken to hang.


@dataclasses.dataclass(frozen=True)
class Card:
    id: int
    memory: float
    platform = "gpu"

    def memory_stats(self):
        return {"bytes_limit": self.memory, "bytes_in_use": 0}


@pytest.fixture
def machine(monkeypatch):
    """Sets up a machine, and returns the count of the chunks that were sent to each card."""
    put, get, sent = jax.device_put, jax.device_get, collections.Counter()
    sent.changed = threading.Condition()

    def send(arrays, card):
        if threading.current_thread() is not threading.main_thread():
            with sent.changed:
                sent[card.id] += 1
                sent.changed.notify_all()
        return put(arrays)

    def build(cards=1, card_memory=80e9, host_memory=128e9):
        found = [Card(index, card_memory) for index in range(cards)]
        monkeypatch.setattr(paths, "platform", lambda: "cpu")  # That is where the chunks run.
        monkeypatch.setattr(jax, "local_devices", lambda: found)
        monkeypatch.setattr(jax, "device_put", send)
        monkeypatch.setattr(jax, "device_get", lambda arrays: jax.tree.map(np.array, get(arrays)))
        monkeypatch.setattr(chunks, "free_memory", lambda: host_memory)
        return sent

    return build


def pucks(puck, count, **vary):
    vary["mass"] = jv.Uniform(low=500.0, high=1500.0)
    return jv.Study(puck, vary=vary, metrics=["final_vx"], series=["x", "vx", "ax"], count=count)


@pytest.mark.parametrize("cards", [1, 2, 8])
def test_a_chunk_shrinks_with_the_host_s_memory_and_the_number_of_cards(machine, cards):
    machine(cards, host_memory=16e9)
    size = chunks.chunk_size(10**8, case_bytes=8000)
    assert 0.5 * 16e9 < (9 * cards + 3) * size * 8000 <= 0.7 * 16e9
    assert chunks.chunk_size(10**8, case_bytes=100) > 250_000
    with pytest.raises(jv.InputError, match=r"chunks of 262,144 need .* main memory.*smaller"):
        chunks.chunk_size(10**8, 2**18, case_bytes=8000)
    with pytest.raises(jv.InputError, match=r"one vehicle needs .*shorten `duration`"):
        chunks.chunk_size(10**8, case_bytes=10**9)


def test_two_chunks_fit_on_a_card(machine):
    machine(card_memory=10e6)
    compiled = chunks.Compiled(lambda x: x * jnp.ones(1000), np.float64(1), 4000)
    assert 0.4 * 10e6 < 2 * compiled.size * 8000 <= 0.7 * 10e6


def test_pending_results_fit_in_the_host_s_memory(machine, puck, tire_types, tmp_path, monkeypatch):
    sent, write = machine(cards=2, host_memory=12e6), ChunkStore.write

    def slow_write(store, indices, *rest):
        """The first write lasts until every chunk that can be pending is, one for each tire."""
        with sent.changed:
            assert sent.changed.wait_for(lambda: sent.total() >= 2 * 6, PATIENCE)
        write(store, indices, *rest)

    def traced(task, items):
        tracemalloc.start()
        try:
            yield from devices.in_parallel(task, items)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    peaks = []
    monkeypatch.setattr(ChunkStore, "write", slow_write)
    monkeypatch.setattr(study, "in_parallel", traced)
    tires = [kind() for kind in tire_types]
    assert jv.write_sweep(pucks(puck, 20_000, tire=tires), tmp_path)["failed"] == 0
    assert 1e6 < peaks[0] < 0.7 * 12e6 < (tmp_path / "series.nc").stat().st_size
    assert sent[0] and sent[1]


def test_the_card_has_work_while_results_are_assembled_and_written(
    machine, puck, puck_speed, tmp_path, monkeypatch
):
    sent, columns, write = machine(), study._columns, ChunkStore.write

    def wait_for_chunk(index):
        with sent.changed:
            assert sent.changed.wait_for(lambda: sent[0] > min(index, 5), PATIENCE)

    def slow_columns(measured):
        wait_for_chunk(1)
        return columns(measured)

    def slow_write(store, indices, *rest):
        wait_for_chunk(indices.start // 10 + 2)
        write(store, indices, *rest)

    monkeypatch.setattr(study, "_columns", slow_columns)
    monkeypatch.setattr(ChunkStore, "write", slow_write)
    jv.write_sweep(pucks(puck, 60), tmp_path, chunk=10)
    table = jv.read_sweep(tmp_path).table
    np.testing.assert_allclose(table["final_vx"], puck_speed(table["mass"].to_numpy()), 1e-6)
    assert sent[0] == 6
