"""Installs sessift in a fresh virtual environment, and runs the audit from the shell and from Python.

Usage: check_wheel.py WHEEL-OR-GIT-URL
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent.parent / "data-samples" / "audit102"
LARGEST_WHEEL = 60_000_000
FROM_PYTHON = """
import importlib.resources, sessift

corpus = sessift.open("captures")
assert (corpus.audit()["passed"], corpus.sessions().height) == (3, 102)
assert importlib.resources.files("sessift").joinpath("py.typed").is_file()
assert importlib.resources.files("sessift").joinpath("spark/_corpus.py").is_file()
"""


def main(package: str) -> None:
    if package.endswith(".whl"):
        size = Path(package).stat().st_size
        print(f"The wheel has {size / 1e6:.1f} MB.")
        if size >= LARGEST_WHEEL:
            sys.exit(f"It must stay under {LARGEST_WHEEL / 1e6:.0f} MB.")
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(Path(scratch, "venv"), with_pip=True)
        programs = Path(scratch, "venv", "Scripts" if os.name == "nt" else "bin")
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", package], check=True)
        shutil.copytree(SAMPLES, Path(scratch, "captures"))
        # Windows starts no program without this one variable.
        environment = {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}

        def run(*command: str | Path) -> bytes:
            return subprocess.check_output(command, cwd=scratch, env={**environment, "TMP": scratch})

        if not run(programs / "sessift", "audit", "captures").startswith(b"3 of 102 sessions"):
            sys.exit("The command's audit is wrong.")
        run(programs / "sessift", "dataset", "captures", "--to", "evalite", "--out", "cases")
        run(programs / "python", "-c", FROM_PYTHON)
    print("The audit runs from the shell and from Python.")


if __name__ == "__main__":
    main(sys.argv[1])
