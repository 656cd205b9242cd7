"""The notebooks run from top to bottom, on the samples and on an archive."""

import nbformat
import pytest
from conftest import REPOSITORY, SAMPLES, sessift, sessift_json
from nbclient import NotebookClient

NOTEBOOKS = REPOSITORY / "notebooks"
DEFAULT_INPUT = '"../data-samples/audit102"'


def run(notebook):
    """Every notebook draws a chart. Returns all that it shows."""
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": NOTEBOOKS}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return outputs


@pytest.mark.parametrize("on_archive", [False, True])
@pytest.mark.parametrize("name", ["1-filter-audit", "2-choosing-a-filter", "3-archive-to-eval"])
def test_notebook_runs_and_draws(name, on_archive, tmp_path):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    [setup] = [cell for cell in notebook.cells if DEFAULT_INPUT in cell.source]
    if on_archive:
        sessift("export", SAMPLES, "--out", tmp_path)
        setup.source = setup.source.replace(DEFAULT_INPUT, repr(str(tmp_path)))
    run(notebook)


def test_the_ratings_notebook_blames_no_rule_for_what_chance_explains():
    outputs = run(nbformat.read(NOTEBOOKS / "4-is-the-filter-any-good.ipynb", as_version=4))
    # `edits >= 2` drops 8 good and 3 bad, and keeps 14 and 9: p is 0.39 by Fisher's test.
    expected = {"precision": 14 / 23, "recall": 14 / 23, "harmful_rules": []}
    assert any(str(expected) in output.get("text", "") for output in outputs)


def test_a_scored_run_becomes_a_training_set():
    flags = ["--profile", "solved", "--max-per-task", 2]
    outputs = run(nbformat.read(NOTEBOOKS / "5-run-to-training-set.ipynb", as_version=4))
    rows = sessift_json("audit", SAMPLES / "runs", *flags)["passed"]
    assert any(output.get("text", "").startswith(f"{rows} rows") for output in outputs)
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
