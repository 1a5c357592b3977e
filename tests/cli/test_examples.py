import pytest

import jaxveh as jv
from jaxveh.cli import run


def write_examples(folder):
    with pytest.raises(SystemExit) as stop:
        run(["examples", "--out", str(folder)])
    return stop.value.code


def test_the_examples_are_written_and_never_over_a_changed_file(tmp_path):
    assert write_examples(tmp_path) == write_examples(tmp_path) == 0
    assert jv.read_study(tmp_path / "planar_sweep.toml").count == 4096
    (tmp_path / "planar_sweep.toml").write_text("mine")
    assert write_examples(tmp_path) == 2
    assert (tmp_path / "planar_sweep.toml").read_text() == "mine"
