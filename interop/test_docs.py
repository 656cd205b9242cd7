"""The Python examples of the README and the docs run as they are written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REPOSITORY, SAMPLES

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def python_in(page: Path) -> str:
    return "".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if python_in(page)], ids=lambda page: page.name)
def test_a_pages_python_runs(page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copytree(SAMPLES, tmp_path / "data-samples")
    shutil.copytree(REPOSITORY / "examples/team", tmp_path / "examples/team")
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", python_in(page)], cwd=tmp_path, check=True)
