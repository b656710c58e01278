"""What each release wrote opens, whole, in this one. Each folder here is named by its commit."""

import json
import shutil
from pathlib import Path

import pytest

import causaldsl as cd

HERE = Path(__file__).parent


def files(pattern):
    return pytest.mark.parametrize("path", sorted(HERE.glob(f"*/{pattern}")), ids=lambda p: p.name)


@files("*.scm")
def test_a_model_loads_and_prints_back(path):
    model = cd.load(path)
    assert model.graph.edges
    assert cd.parse(model.to_scm()) == model


@files("*.json")
def test_a_result_verifies_and_its_formulas_are_still_given(path):
    model, saved = cd.load(path.with_suffix(".scm")), json.loads(path.read_bytes())
    assert len(cd.verify(model, path).checked) == len(saved)
    for result in (each for each in saved if each["status"] == "identified"):
        assert cd.identify(model, result["text"]).to_dict()["estimand"] == result["estimand"]


@files("*.checkpoint")
def test_a_checkpoint_resumes_without_running_a_replicate(path, tmp_path):
    header, *replicates = map(json.loads, path.read_text().splitlines())
    copy = Path(shutil.copy(path, tmp_path))
    options = {
        "alpha": header["options"]["alpha"],
        "bootstrap": len(replicates),
        "checkpoint": copy,
    }
    found = cd.discover(path.with_suffix(".csv"), header["method"], **options)
    assert copy.read_bytes() == path.read_bytes()
    assert found.graph == cd.load(path.with_name(f"{path.stem}-consensus.scm")).graph
