"""Processes that keep in step through a folder. Threads stand in for them."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

import jaxveh as jv
from jaxveh.batch.folder import team as sweep_team
from jaxveh.batch.folder.team import Team


def in_team(folder, work, size=3):
    """What each member returns or raises."""

    def member(index):
        with Team(folder, index, size) as team:
            return work(team, index)

    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(member, index) for index in range(size)]
    return [each.exception() or each.result() for each in futures]


def test_all_hear_from_all_and_nothing_from_a_killed_attempt(tmp_path):
    for room, names in {".team-a": ["here-0-x"], ".team-b": ["here-1-y", "roll", "0-0"]}.items():
        (tmp_path / room).mkdir()
        for name in names:
            (tmp_path / room / name).write_text('{"result": "stale"}')

    def work(team, index):
        heard = team.together(lambda: index), team.by_leader(lambda: f"from {index}")
        team.clear_other_rooms()
        return heard

    assert in_team(tmp_path, work) == [([0, 1, 2], "from 0")] * 3
    assert not list(tmp_path.iterdir())


def test_an_error_in_one_reaches_all(tmp_path):
    ended = in_team(tmp_path, lambda team, index: team.together(lambda: 1 / (index - 1)))
    assert [str(each) for each in ended[::2]] == ["process 1: division by zero"] * 2
    assert isinstance(ended[1], ZeroDivisionError)


def test_one_that_cannot_write_is_not_waited_for(tmp_path, monkeypatch):
    def write(path, text, write=sweep_team.write_text):
        if path.name == "0-1":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, text)

    monkeypatch.setattr(sweep_team, "write_text", write)
    first, second = in_team(tmp_path, lambda team, _: team.together(int), size=2)
    assert "process 1 stopped" in str(first) and "No space" in str(second)


@pytest.mark.parametrize("index", [0, 1])
def test_a_folder_that_is_not_shared_is_refused(tmp_path, monkeypatch, index):
    monkeypatch.setattr(sweep_team, "GATHERING_SECONDS", 0.05)
    with pytest.raises(jv.InputError, match="a disk that all machines share"):
        Team(tmp_path, index, 2).__enter__()
    assert not list(tmp_path.iterdir())
