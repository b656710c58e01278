"""What the registry declares, against the signatures that repeat it and what the methods do."""

import inspect
import json
import re
import subprocess
import sys
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pytest
from support.resamples import weak_frame
from support.series import FOR_ROWS
from typer.main import get_command

from causaldsl import Covariance, DataError, Graph, LimitError, UsageError, discover, parse
from causaldsl.cli.app import app
from causaldsl.discovery.registry import (
    BOOTSTRAP_OPTIONS,
    METHOD_OPTIONS,
    METHODS,
    DiscoveryMethod,
    Option,
)
from causaldsl.estimation.registry import ESTIMATOR_NAMES
from causaldsl.lazy import resolve
from causaldsl.limits import limited

FRAME = weak_frame(120)[["c", "d"]]
OPTIONS = [
    *(option for method in METHODS.values() for option in method.options.values()),
    *BOOTSTRAP_OPTIONS.values(),
]
COMMON = {"data", "method", "latents", "evidence", "knowledge", "time_limit", "rows", "seed"}
COMMON |= {"threads", "reading", "lags", "cycles", "environment", "targets"}


def literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {name for part in get_args(annotation) for name in literals(part)}


def quick(data, method, **options):
    if "restarts" in METHODS[method].options:
        options["restarts"] = 1
    return discover(data, method, threads=1, **options)


def test_the_signature_of_discover_is_the_registrys():
    parameters = inspect.signature(discover).parameters
    assert parameters.keys() - COMMON == {*METHOD_OPTIONS, *BOOTSTRAP_OPTIONS}
    assert literals(parameters["method"].annotation) == set(METHODS)
    for name in parameters.keys() - COMMON:
        choices = {each for option in OPTIONS if option.name == name for each in option.choices}
        if name == "estimator":
            choices = set(ESTIMATOR_NAMES)
        assert (literals(parameters[name].annotation), parameters[name].default) == (choices, None)
        assert f"\n    {name}\n" in discover.__doc__


def test_the_command_has_each_option_and_options_of_one_name_have_one_type():
    flags = {flag for each in get_command(app).commands["discover"].params for flag in each.opts}
    assert flags >= {"--" + option.name.replace("_", "-") for option in OPTIONS}
    assert len({(option.name, option.type) for option in OPTIONS}) == len({o.name for o in OPTIONS})


@pytest.mark.parametrize("method", METHODS)
def test_a_function_takes_its_declared_options_and_has_no_defaults_of_its_own(method):
    signature = inspect.signature(resolve(METHODS[method].reference))
    signature.bind("context", **METHODS[method].defaults)
    assert all(each.default is each.empty for each in signature.parameters.values())


@pytest.mark.parametrize("method", FOR_ROWS)
def test_a_method_does_what_its_entry_says(method):
    entry, found = METHODS[method], quick(FRAME, method)
    assert found.graph.kind in entry.gives
    assert ("seed" in found.options) == (entry.randomised or method in ("gfci", "fcit"))
    assert (found._find_evidence is not None) == entry.evidence
    gappy = FRAME.assign(c=FRAME.c.where(FRAME.index > 0))
    assert quick(gappy, method).data.rows == 120 - (not entry.missing_values)
    labels = pd.cut(FRAME.d, 3, labels=list("uvw")).astype(str)
    for able, source, error in [
        (entry.covariance, Covariance(FRAME.cov(), 120), DataError),
        (entry.oracle, parse("c -> d"), UsageError),
        (entry.categorical, FRAME.assign(d=labels), DataError),
    ]:
        if able:
            assert len(quick(source, method).graph.edges) == 1
        else:
            with pytest.raises(error):
                quick(source, method)


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name].size_limit])
def test_too_many_variables_are_refused_by_the_limit_that_the_entry_names(method):
    limit = METHODS[method].size_limit
    with (
        limited(**{limit: 1}),
        pytest.raises(LimitError, match=f"{method} takes at most 1 .*{limit}"),
    ):
        quick(FRAME, method)


@pytest.mark.parametrize("method", METHODS)
def test_bad_options_are_refused_before_the_data_are_read(method):
    for name, option in METHODS[method].options.items():
        if name not in ("test", "orient"):  # These depend on the data.
            with pytest.raises(UsageError, match=option.noun or name):
                discover("absent.csv", method, **{name: -1})
    with pytest.raises(UsageError, match=re.escape(f"{method} has no option 'alpah'")):
        discover("absent.csv", method, alpah=0.1)


def chain(context, *, links):
    return context.class_result(context.dag((v, v + 1) for v in range(links)), {"links": links})


def test_a_new_method_is_one_entry_and_its_function(monkeypatch, tmp_path):
    option = Option("links", int, "How many variables to join.", 1)
    entry = DiscoveryMethod("discovery.dispatch:chain", "a chain", {"links": option}, ("cpdag",))
    monkeypatch.setitem(METHODS, "chain", entry)
    monkeypatch.setattr("causaldsl.discovery.dispatch.chain", chain, raising=False)
    frame, file = weak_frame()[["a", "b", "c"]], tmp_path / "run.jsonl"
    found = discover(
        frame, "chain", links=2, knowledge=parse("a -> b"), bootstrap=2, checkpoint=file
    )
    assert found.graph == Graph("pdag", "abc", [("a", "->", "b"), ("b", "->", "c")])
    assert json.loads(file.read_text().split("\n")[0])["options"] == {"links": 2}
    assert "# method chain, links 1, rows 200" in discover(frame, "chain").to_scm()
    with pytest.raises(UsageError, match="links must be a whole number"):
        discover(frame, "chain", links=0.5)


def test_reading_the_registry_imports_nothing_numerical():
    code = "import sys, causaldsl.discovery.registry; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_result_can_be_hashed():
    assert len({discover(np.asarray(FRAME), "ges") for _ in range(2)}) == 1
