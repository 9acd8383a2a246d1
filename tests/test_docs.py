"""Runs the code in the docs: each page's Python blocks in order, and its C++ blocks as programs.

On a page with `text` blocks, those are what its Python blocks print.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import grantfree

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def words(text):
    """Splits a text into the words between its decimal numbers, and those numbers."""
    parts = re.split(r"(-?\d+\.\d+(?:e[-+]\d+)?)", text)
    return [part.split() for part in parts[::2]], [float(part) for part in parts[1::2]]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_python(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    printed = subprocess.check_output([sys.executable, "page.py"], cwd=tmp_path)
    if shown := "".join(blocks(page, "text")):
        (text, numbers), (shown_text, shown_numbers) = words(printed.decode()), words(shown)
        assert text == shown_text
        # Another processor's rounding may turn a decision or two of a simulation.
        assert numbers == pytest.approx(shown_numbers, rel=0.05, abs=0)


@pytest.mark.skipif(sys.platform == "win32", reason="links the Unix way")
@pages_with("cpp")
def test_cpp(page, tmp_path):
    package = Path(grantfree.__file__).parent
    flags = [
        f"-I{package}/include",
        f"-I{package}/include/eigen3",
        f"-L{package}/lib",
        f"-Wl,-rpath,{package}/lib",
    ]
    for block in blocks(page, "cpp"):
        (tmp_path / "page.cpp").write_text(block, "utf-8")
        subprocess.run(
            ["c++", "-std=c++17", "page.cpp", *flags, "-lgrantfree"], cwd=tmp_path, check=True
        )
        subprocess.run([tmp_path / "a.out"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
