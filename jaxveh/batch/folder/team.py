"""The processes of one sweep, which keep in step through files in the folder that they share.

JAX's collectives would time out while one process waits hours for another.
"""

import contextlib
import itertools
import json
import math
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self, cast

from jaxtyping import PyTree

from jaxveh.batch.devices import Result
from jaxveh.errors import InputError
from jaxveh.files import write_text

GATHERING_SECONDS = 300  # As long as `jax.distributed` waits for a process.
LONGEST_PAUSE = 1.0  # Seconds between looks at the folder.


class Team:
    """Process `index` of `size`, which meet in a room: a hidden folder, new for each attempt.

    It holds a file `here-<index>-<token>` for each process until that leaves, the `roll` of those
    files, and a message `<meeting>-<index>` from each process for each meeting.
    """

    def __init__(self, folder: Path, index: int, size: int) -> None:
        self._folder, self._index, self._size = folder, index, size
        self._name = f"here-{index}-{secrets.token_hex(8)}"
        self._meetings = itertools.count()

    def __enter__(self) -> Self:
        if self._size > 1:
            self._room = self._find_room() if self._index else self._open_room()
        return self

    def __exit__(self, *_: object) -> None:
        if self._size > 1:
            with contextlib.suppress(OSError):
                (self._room / self._name).unlink()
                if not any(self._room.glob("here-*")):
                    shutil.rmtree(self._room)

    def _open_room(self) -> Path:
        room = self._folder / f".team-{secrets.token_hex(8)}"
        write_text(room / self._name, "")
        for _ in _looks(GATHERING_SECONDS):
            if len(roll := [path.name for path in room.glob("here-*")]) >= self._size:
                write_text(room / "roll", " ".join(roll))
                return room
        shutil.rmtree(room)
        raise self._apart()

    def _find_room(self) -> Path:
        """The room whose roll has this process. Others are of attempts that were killed."""
        for _ in _looks(GATHERING_SECONDS):
            for room in self._folder.glob(".team-*"):
                with contextlib.suppress(FileNotFoundError):
                    if "roll" not in _names(room):
                        (room / self._name).touch()
                    elif self._name in (room / "roll").read_text("utf-8").split():
                        return room
        raise self._apart()

    def _apart(self) -> InputError:
        return InputError(
            f"the processes did not meet in {self._folder} within {GATHERING_SECONDS} s; give all "
            "the same folder, on a disk that all machines share"
        )

    def clear_other_rooms(self) -> None:
        """Delete what killed attempts left. Only the holder of the folder's lock may do so."""
        for room in self._folder.glob(".team-*"):
            if not (room / self._name).exists():
                shutil.rmtree(room, ignore_errors=True)

    def together(self, action: Callable[[], Result]) -> list[Result]:
        """Do something in every process, and wait for all of their results, which must be JSON.

        If it fails in one, it fails in all, so that none waits for ever.
        """
        if self._size == 1:
            return [action()]
        meeting = next(self._meetings)
        own = self._room / f"{meeting}-{self._index}"
        try:
            result = action()
        except Exception as error:
            with contextlib.suppress(OSError):  # On a full disk, the others see this one leave.
                write_text(own, json.dumps({"error": str(error)}))
            raise
        write_text(own, json.dumps({"result": result}))
        return [self._receive(meeting, sender) for sender in range(self._size)]

    def by_leader(self, action: Callable[[], Result]) -> Result:
        """Do something in the first process only, and give its result to all."""
        return cast(Result, self.together(action if self._index == 0 else lambda: None)[0])

    def _receive(self, meeting: int, sender: int) -> PyTree:
        name = f"{meeting}-{sender}"
        for _ in _looks():
            here = any(each.startswith(f"here-{sender}-") for each in _names(self._room))
            if name in _names(self._room):  # Looked for last, as a process writes and then leaves.
                break
            if not here:
                raise InputError(f"process {sender} stopped; run the same command to resume")
        if "error" in (message := json.loads((self._room / name).read_bytes())):
            raise InputError(f"process {sender}: {message['error']}")
        return message["result"]


def _names(folder: Path) -> list[str]:
    """A fresh listing. Asked for one file, a network disk may remember that it was absent."""
    return [path.name for path in folder.iterdir()]


def _looks(seconds: float = math.inf) -> Iterator[None]:
    """The moments at which to look for something, ever further apart."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        yield
        time.sleep(min(0.01 + waited / 10, LONGEST_PAUSE))
