"""Damaged files in a sweep's folder are named and made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import jaxveh as jv
from jaxveh.batch.folder import store as sweep_chunks
from jaxveh.batch.folder import write as sweep_folder

STORED = Path(__file__).parents[1] / "stored/1"


def blotted(data, start):
    return data[:start] + b"\xff" * 64 + data[start + 64 :]


DAMAGE = {
    "header": lambda data: blotted(data, 0),
    "middle": lambda data: blotted(data, len(data) // 2),
    "one digit": lambda data: data.replace(b"0", b"1", 1) if b"0" in data else data[1:],
    "cut": lambda data: data[:-20],
    "empty": lambda data: b"",
}


def damage(path, kind):
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[kind](whole))
    assert path.read_bytes() != whole


@pytest.fixture(scope="module")
def study():
    """The stored sweep's study, which is traced and compiled once for all of these tests."""
    study = jv.read_study(STORED / "scenario.toml")
    batch = sweep_folder.Batch(study)
    batch.compile(study.count, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep_folder, "Batch", lambda _: batch)
        patch.setattr(batch, "compile", lambda *_: None)
        yield study


@pytest.fixture(scope="module")
def finished(study, tmp_path_factory):
    jv.write_sweep(study, folder := tmp_path_factory.mktemp("finished"))
    return folder


def assert_same(folder, expected):
    found, expected = jv.read_sweep(folder), jv.read_sweep(expected)
    pd.testing.assert_frame_equal(found.table[list(expected.table)], expected.table)
    assert abs(found.series["vx"] - expected.series["vx"]).max(skipna=False) < 1e-9


def stopped_before_the_merge(study, folder):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(AttributeError):
        patch.delattr(sweep_folder._Folder, "finish")
        jv.write_sweep(study, folder)
    return sorted((folder / "chunks").iterdir())


@pytest.mark.parametrize("kind", DAMAGE)
def test_only_the_damaged_chunk_runs_again(study, finished, tmp_path, kind):
    chunk = stopped_before_the_merge(study, tmp_path)[2]
    damage(chunk, kind)
    with pytest.warns(RuntimeWarning, match=f"{chunk.name} is damaged"):
        assert jv.write_sweep(study, tmp_path)["resumed"] == 3
    assert_same(tmp_path, finished)


def test_a_change_to_any_byte_of_a_chunk_is_seen(study, tmp_path):
    chunk = stopped_before_the_merge(study, tmp_path)[0]
    whole, store = chunk.read_bytes(), sweep_chunks.ChunkStore(chunk.parent, chunk.name[:16])
    for place in range(0, len(whole), 41):
        chunk.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.warns(RuntimeWarning, match="is damaged"):
            assert len(store.chunks()) == 3


@pytest.mark.parametrize("kind", DAMAGE)
def test_chunks_vouch_for_a_damaged_job_file(study, finished, tmp_path, kind):
    stopped_before_the_merge(study, tmp_path)
    damage(tmp_path / "job.json", kind)
    with pytest.warns(RuntimeWarning, match=r"job\.json is damaged"):
        assert jv.write_sweep(study, tmp_path)["resumed"] == 4
    assert (tmp_path / "job.json").read_bytes() == (finished / "job.json").read_bytes()


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("name", ["results.parquet", "series.nc", "summary.json", "job.json"])
def test_a_damaged_result_is_never_read_and_is_made_again(study, finished, tmp_path, name, kind):
    damage((folder := shutil.copytree(finished, tmp_path / "out")) / name, kind)
    if name != "job.json":
        with pytest.raises(jv.InputError, match=f"{name} is damaged.*command again"):
            jv.read_sweep(folder)
    with pytest.warns(RuntimeWarning, match=f"{name} is damaged"):
        jv.write_sweep(study, folder)
    assert_same(folder, finished)


def test_a_released_folder_is_finished_until_a_file_cannot_be_read(study, tmp_path):
    folder = shutil.copytree(STORED / "sweep", tmp_path / "out")
    assert "checksums" not in jv.write_sweep(study, folder)
    for name in ("results.parquet", "series.nc"):
        shutil.copytree(STORED / "sweep", folder, dirs_exist_ok=True)
        damage(folder / name, "cut")
        with pytest.warns(RuntimeWarning, match=f"{name} is damaged"):
            assert name in jv.write_sweep(study, folder)["checksums"]
        assert_same(folder, STORED / "sweep")


def test_a_released_folder_resumes(study, tmp_path):
    folder = shutil.copytree(STORED / "stopped_sweep", tmp_path / "out")
    damage(chunk := max((folder / "chunks").iterdir()), "header")
    with pytest.warns(RuntimeWarning, match=f"{chunk.name} is damaged"):
        assert jv.write_sweep(study, folder)["resumed"] == 1
    assert_same(folder, STORED / "sweep")
