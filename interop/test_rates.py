"""Corrected rates equal those of ppi-python, and plain ones those of statsmodels. The data is synthetic."""

import json

import numpy as np
import pytest
from conftest import sessift_json, write_lines
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.proportion import proportion_confint

import sessift as module


@pytest.mark.parametrize(("seed", "rated", "leniency"), [(1, 60, 0.5), (2, 40, 0.1), (3, 300, 0.0), (4, 100, 0.9)])
def test_the_estimate_and_its_interval_are_those_of_ppi(tmp_path, seed, rated, leniency):
    random = np.random.default_rng(seed)
    truth = random.random(400) < 0.4
    judged = random.random(400) < np.where(truth, 0.97, leniency)
    messages = [{"role": "user", "content": "Go."}]
    rows = [
        {"id": number, "said": bool(judged[number]), "known": bool(truth[number]) if number < rated else None}
        | {"messages": [*messages, {"role": "assistant", "content": str(number)}]}
        for number in range(400)
    ]
    write_lines(tmp_path / "rows.jsonl", rows)
    stats = ["stats", tmp_path / "rows.jsonl", "--rate", "attr_said"]
    rate = sessift_json(*stats, "--truth", "attr_known")["groups"][0]["rate"]

    arguments = [values.astype(float) for values in (truth[:rated], judged[:rated], judged[rated:])]
    assert rate["estimate"] == pytest.approx(ppi_mean_pointestimate(*arguments)[0], abs=1e-9)
    assert rate["interval"] == pytest.approx(np.ravel(ppi_mean_ci(*arguments, alpha=0.05)), abs=1e-9)
    assert rate["kappa"] == pytest.approx(cohen_kappa_score(truth[:rated], judged[:rated]))
    plain = sessift_json(*stats)["groups"][0]["rate"]
    assert plain["interval"] == pytest.approx(proportion_confint(judged.sum(), 400, method="wilson"))


def test_python_goes_from_a_question_through_a_batch_to_a_rate(tmp_path):
    runs, out, batch = module.open("data-samples/runs"), tmp_path / "judged.jsonl", tmp_path / "batch.jsonl"
    asking = {"model": "judge", "question": {"gave_up": "Did it give up, or stall?"}, "sample": 12}
    assert runs.judge(out, **asking, write_requests=batch)["sessions"] == 12
    content = json.dumps({"reason": "It stopped.", "quotes": [], "answer": True})
    response = {"status_code": 200, "body": {"choices": [{"message": {"content": content}}]}}
    requests = [json.loads(line) for line in batch.read_text().splitlines()]
    write_lines(tmp_path / "answers.jsonl", [{"custom_id": it["custom_id"], "response": response} for it in requests])
    assert runs.judge(out, **asking, read_answers=tmp_path / "answers.jsonl")["questions"][0]["answers"] == {"true": 12}
    rate = runs.stats(labels=out, rate="label_gave_up")["groups"][0]["rate"]
    assert (rate["judged"], rate["raw"]) == (12, 1.0)
    assert runs.show("baseline-03-1")["timeline"][0]["kind"] == "user"
