"""Each notebook runs from top to bottom in an empty folder, and is committed with its results."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def complaints(notebook):
    return [each for each in outputs(notebook) if each.get("name") == "stderr" or "ename" in each]


@each_notebook
def test_it_runs_and_draws_its_figures_without_a_warning(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))  # No startup files of the user's.
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    committed = figures(notebook)
    # A socket's path is limited to about 100 characters, so it is given relative to the folder.
    sockets = Config({"KernelManager": {"transport": "ipc", "ip": "kernel"}})
    NotebookClient(notebook, config=sockets, timeout=900, startup_timeout=300).execute()
    assert not complaints(notebook)
    assert figures(notebook) == committed > 0


@each_notebook
def test_it_is_committed_clean_and_uses_only_the_public_api(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not complaints(notebook)
    assert path.stat().st_size < 500_000

    source = "\n".join(cell.source for cell in code)
    imports = set(re.findall(r"^(?:import|from) jaxveh.*", source, re.MULTILINE))
    assert imports <= {"import jaxveh as jv", "import jaxveh_fitting as jvf"}
    assert not re.search(r"\._[a-z]", source)

    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    for link in re.findall(r"\]\((?!https:)([^)#]+)", prose):
        assert (path.parent / link).exists()
