import errno
import itertools
import json
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxveh as jv
from jaxveh.batch.folder import record as sweep_record
from jaxveh.batch.folder import store as sweep_chunks
from jaxveh.batch.folder import write as sweep_folder
from jaxveh.batch.folder.read import read_sweep
from jaxveh.batch.folder.write import write_sweep
from jaxveh.batch.sampling import Uniform
from jaxveh.batch.study import Batch, Study

FINISHED = ["job.json", "reasons.parquet", "results.parquet", "series.nc", "summary.json"]


@pytest.fixture(scope="module")
def study(puck, tire_types):
    def build(**options):
        pusher, _ = tire_types
        tires = {"old": pusher(push=500.0), "new": pusher()}
        vary = {"mass": Uniform(low=500.0, high=1500.0), "tire": tires}
        usual = {"vary": vary, "metrics": ["final_vx"], "series": ["vx"], "count": 200}
        return Study(puck, **(usual | options))

    return build


@pytest.fixture(scope="module")
def unbroken(study):
    return study().run()


@pytest.fixture(scope="module")
def finished(study, tmp_path_factory):
    write_sweep(study(), folder := tmp_path_factory.mktemp("finished"))
    return folder


def assert_same(folder, expected):
    found = read_sweep(folder)
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-12)
    with found.series as series:
        np.testing.assert_allclose(series["vx"], expected.series["vx"], 1e-12)
        assert series.coords.equals(expected.series.coords)
    for key in ("vehicles", "failed", "events", "vehicle_seconds", "units"):
        assert found.summary[key] == expected.summary[key]
    assert sorted(path.name for path in folder.iterdir()) == FINISHED


def stop_after(monkeypatch, files, error):
    """Fail while a file is still being written, once so many are whole."""
    written = itertools.count()

    def flush(path):
        if next(written) == files:
            raise error

    monkeypatch.setattr(sweep_chunks, "_flush", flush)


def test_a_folder_holds_the_same_results_as_memory(finished, unbroken):
    assert_same(finished, unbroken)


@pytest.mark.filterwarnings("ignore:.* is damaged")
def test_a_sweep_resumes_after_any_stop_with_any_chunk_size(study, unbroken, tmp_path, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device")
    stop_after(monkeypatch, 5, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        write_sweep(study(), tmp_path, chunk=7)
    with pytest.raises(jv.InputError, match="no finished sweep; run its command again"):
        read_sweep(tmp_path)

    chunks = sorted((tmp_path / "chunks").iterdir())
    assert len(chunks) == 5
    chunks[1].write_bytes(chunks[1].read_bytes()[:100])
    (tmp_path / "chunks" / f".{chunks[2].stem}.1.partial.parquet").write_bytes(b"left by a kill")
    stop_after(monkeypatch, 5, full)  # Four chunks and the series are written, but not the table.
    with pytest.raises(jv.InputError, match=r"No space left.*same command to resume"):
        write_sweep(study(), tmp_path, chunk=64)
    assert not (tmp_path / "results.parquet").exists()

    monkeypatch.undo()
    assert write_sweep(study(), tmp_path)["resumed"] == 200
    assert_same(tmp_path, unbroken)


@pytest.mark.parametrize("room", [100, 5000, 300_000])
def test_a_write_that_the_system_refuses_leaves_no_file(tmp_path, room):
    resource = pytest.importorskip("resource")
    values = np.random.default_rng(0).random((50_000, 2))
    block = {"ok": values[:, 0], "/duration": np.ones(50_000), "/series/x": values}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            sweep_chunks.write_series(tmp_path / "series.nc", iter([block]), 50_000, {"x": "m"})
        with pytest.raises(OSError, match="too large"):
            sweep_chunks.write_table(tmp_path / "results.parquet", iter([block]), {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_overlapping_chunks_give_each_vehicle_once(tmp_path):
    store = sweep_chunks.ChunkStore(tmp_path, "job")
    for indices in (range(5), range(2, 4), range(3, 9), range(12, 14)):
        store.write(indices, {"index": np.array(indices)}, 1.0)
    sweep_chunks.ChunkStore(tmp_path, "other").write(range(9, 12), {"index": np.zeros(3)}, 1.0)
    assert sweep_chunks.gaps(store.chunks(), 20) == [range(9, 12), range(14, 20)]
    blocks = sweep_chunks.read_blocks(store.chunks()[:3])
    assert np.concatenate([block["index"] for block in blocks]).tolist() == list(range(9))


def test_a_finished_sweep_is_not_run_again(study, finished, monkeypatch):
    monkeypatch.delattr(sweep_folder.Batch, "compile")
    assert write_sweep(study(), finished) == json.loads((finished / "summary.json").read_text())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"count": 300}, "count was 200 and is now 300"),
        ({"metrics": ["peak_vx"]}, "metrics.final_vx was final_vx and is now absent"),
    ],
)
def test_a_different_job_is_refused(study, finished, unbroken, change, reason):
    with pytest.raises(jv.InputError, match=f"different job: {reason}.*--restart"):
        write_sweep(study(**change), finished)
    assert_same(finished, unbroken)


@pytest.mark.parametrize("long", [False, True])  # A long array is not in the program's text.
def test_a_changed_function_is_a_different_job_and_restart_starts_over(study, tmp_path, long):
    def scaled(factor):
        weights = np.append(np.zeros(999), factor) if long else factor
        return study(metrics={"own": lambda run: jnp.sum(run.vx[0] * weights)}, series=[])

    (notes := tmp_path / "notes.txt").write_text("mine")
    write_sweep(scaled(2.0), tmp_path)
    with pytest.raises(jv.InputError, match="different job: program"):
        write_sweep(scaled(3.0), tmp_path)
    write_sweep(scaled(3.0), tmp_path, restart=True)
    assert (read_sweep(tmp_path).table["own"] == 30).all()
    assert notes.read_text() == "mine"


def test_a_sweep_that_an_earlier_release_traced_resumes(study, unbroken, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier, pytest.raises(KeyboardInterrupt):
        earlier.setattr(sweep_record, "TRACED", "")
        earlier.setattr(Batch, "programs", lambda _: [])
        stop_after(earlier, 5, KeyboardInterrupt())
        write_sweep(study(), tmp_path, chunk=7)
    with pytest.raises(jv.InputError, match="different job: seed"):
        write_sweep(study(seed=1), tmp_path)
    with pytest.warns(jv.TrustWarning, match="an earlier release began"):
        assert write_sweep(study(), tmp_path)["resumed"] > 0
    assert_same(tmp_path, unbroken)


@pytest.mark.parametrize("name", ["results.parquet", "job.json"])
def test_files_of_unknown_origin_are_not_overwritten(study, tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(jv.InputError, match="--restart"):
        write_sweep(study(), tmp_path)
    assert (tmp_path / name).read_text() == "precious"


def test_a_second_sweep_cannot_enter_a_folder_in_use(study, tmp_path):
    with sweep_folder._locked(tmp_path), pytest.raises(jv.InputError, match="another sweep"):
        write_sweep(study(), tmp_path, restart=True)


def test_too_small_a_disk_is_refused_before_the_start(study, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_folder, "free_disk", lambda path: 2e9)
    with pytest.raises(jv.InputError, match=r"needs 10\.\d GB of disk space, but 2.0 GB.*fewer"):
        write_sweep(study(count=10**7), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_arrays_in_memory_do_not_grow_with_the_count(study, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxveh.batch.devices.workers", lambda: sweep_folder.jax.devices()[:1])
    held, flush = [], sweep_chunks._flush

    def watch(path):
        if not tracemalloc.is_tracing():
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[1] + sweep_chunks.pa.total_allocated_bytes())
        flush(path)

    monkeypatch.setattr(sweep_chunks, "_flush", watch)
    try:
        write_sweep(study(count=100_000), tmp_path, chunk=1000)
    finally:
        tracemalloc.stop()
    assert max(held) - held[0] < (tmp_path / "series.nc").stat().st_size / 4
