import subprocess
import sys
from pathlib import Path

import pytest

from grantfree.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_script(path, tmp_path):
    assert subprocess.check_output([sys.executable, path], cwd=tmp_path)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_scenario(path):
    assert main(["simulate", str(path), "--trials", "10"]) == 0
    assert main(["sweep", str(path), "--trials", "2", "--workers", "1"]) == 0
