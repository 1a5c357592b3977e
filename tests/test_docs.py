"""The code in the manual and in the docstrings runs."""

import doctest
import importlib
import re
import shutil
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    ".".join(path.relative_to(folder).with_suffix("").parts)
    for folder, package in ((ROOT, "jaxveh"), (ROOT / "fitting", "jaxveh_fitting"))
    for path in sorted((folder / package).rglob("*.py"))
    if ">>>" in path.read_text()
]


def blocks(page, language="python"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.fixture(autouse=True)
def as_a_user_has_it(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with jax.enable_x64(False), jax.numpy_rank_promotion("allow"):
        yield


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page):
    names = {"__name__": __name__}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), names)
    if page.name == "README.md":  # Its reverse-mode gradients of the full car are worth a check.
        ((name, rates),) = names["springs"].items()
        rise = float(np.trapezoid(names["slopes"][name], rates))
        assert rise == pytest.approx(float(names["roll"][-1] - names["roll"][0]), rel=1e-3)


def test_the_toml_on_every_page_parses():
    assert all(tomllib.loads(block) for page in PAGES for block in blocks(page, "toml"))


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_hold(module):
    assert doctest.testmod(importlib.import_module(module)).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
