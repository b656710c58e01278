"""The public names: their types, their docstrings, and what an editor sees of them."""

import doctest
import inspect
import re
import subprocess
import sys
import typing
from functools import cached_property

import jedi
import networkx as nx
import pandas as pd
import pytest
from support.commands import EXAMPLES

import causaldsl as cd
from causaldsl.api.arguments import read_options
from causaldsl.api.graphs import ProjectionKind
from causaldsl.api.models import Convention, FormatName
from causaldsl.api.simulation import EquationKind
from causaldsl.data.options import KEYWORDS
from causaldsl.display import Displayable
from causaldsl.formats.registry import CONVENTIONS, NAMES
from causaldsl.graphs.projection import PROJECTIONS
from causaldsl.simulation.random_models import KINDS

EXPORTS = {name: getattr(cd, name) for name in cd.__all__}
FUNCTIONS = sorted(name for name, each in EXPORTS.items() if inspect.isfunction(each))
CLASSES = {each for each in EXPORTS.values() if inspect.isclass(each)}
# A model is no result: its attributes are the statements of its file, which are in `causaldsl.ir`.
RESULTS = sorted(
    (each for each in CLASSES if issubclass(each, Displayable) and each is not cd.Model), key=str
)
READERS = ["discover", "estimate", "falsify", "fit", "independence_test", "report"]


def classes_in(annotation, module):
    """Our own classes in a type. A name that is imported only for type checkers must be public."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        names = {"pd": pd, "nx": nx, **EXPORTS, **vars(sys.modules[module])}
        used = {word: names[word] for word in re.findall(r"\w+", annotation) if word in names}
        aliases = {k: typing.ForwardRef(v) for k, v in used.items() if isinstance(v, str)}
        return classes_in(eval(annotation, used | aliases), module)
    origin = typing.get_origin(annotation) or annotation
    if origin is typing.Literal:
        return set()
    is_ours = inspect.isclass(origin) and origin.__module__.startswith("causaldsl.")
    inner = (classes_in(each, module) for each in typing.get_args(annotation))
    return set().union([origin] if is_ours else [], *inner)


def attribute_types(result):
    """The annotation of each public field, property and method."""
    types = dict(inspect.get_annotations(result))
    for name, member in vars(result).items():
        function = member.func if isinstance(member, cached_property) else member
        function = member.fget if isinstance(member, property) else function
        if inspect.isfunction(function):
            types[name] = function.__annotations__.get("return")
    return {name: each for name, each in types.items() if not name.startswith("_")}


def unexported(kinds):
    """The nodes of an estimand go by their base class."""
    return {kind for kind in kinds - CLASSES if not issubclass(kind, cd.Expression)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_a_function_returns_is_exported(name):
    function = inspect.unwrap(EXPORTS[name])
    returned = function.__annotations__["return"]
    assert returned is not typing.Any
    assert unexported(classes_in(returned, function.__module__)) == set()


@pytest.mark.parametrize("result", RESULTS, ids=lambda each: each.__name__)
def test_what_a_result_holds_is_exported(result):
    held = (classes_in(each, result.__module__) for each in attribute_types(result).values())
    assert unexported(set().union(*held)) == set()


def test_every_result_that_holds_a_table_gives_a_frame():
    def is_table(annotation, module):
        """A tuple of any length whose items are records of ours."""
        parts = typing.get_args(annotation)
        if typing.get_origin(annotation) is tuple:
            return parts[-1] is ... and bool(classes_in(parts[0], module))
        return any(is_table(part, module) for part in parts)

    tabular = {
        result
        for result in RESULTS
        if any(
            is_table(each, result.__module__) for each in inspect.get_annotations(result).values()
        )
    }
    assert {cd.GraphComparison, cd.Computation, cd.Estimate, cd.Falsification, cd.Fit} <= tabular
    tabular |= {cd.Advice, cd.Counterfactual, cd.Stability, cd.Verification}
    tabular.remove(cd.Report)  # Its entries are results of their own.
    assert {each for each in tabular if not hasattr(each, "to_frame")} == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_has_every_parameter_and_an_example(name):
    text = inspect.getdoc(EXPORTS[name])
    section = text.partition("Parameters\n----------\n")[2].partition("\n---")[0]
    heads = (line.partition(" :")[0] for line in section.splitlines() if line[:1].strip())
    described = {word for head in heads for word in re.findall(r"\w+", head)}
    assert set(inspect.signature(EXPORTS[name]).parameters) <= described
    assert ">>>" in text.partition("Examples\n--------\n")[2]


@pytest.mark.parametrize("name", sorted(n for n in EXPORTS if ">>>" in (EXPORTS[n].__doc__ or "")))
def test_an_example_gives_what_it_shows(name, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(EXPORTS[name]), {"causaldsl": cd}, name, None, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.fixture
def editor(tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    return lambda typed: jedi.Script(
        f"import causaldsl\ncausaldsl.{typed}",
        project=jedi.Project(EXAMPLES.parent),
        environment=jedi.InterpreterEnvironment(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
def test_an_editor_offers_the_options_for_reading_a_table(name, editor):
    (signature,) = editor(f"{name}(").get_signatures()
    assert set(KEYWORDS) <= {each.name for each in signature.params}


def test_an_editor_completes_the_names_of_limits(editor):
    assert "boss_variables=" in [each.name for each in editor("limited(boss").complete()]


def test_render_names_its_styles_and_levels():
    hints = typing.get_type_hints(cd.Identification.render)
    assert "latex" in typing.get_args(hints["style"])
    assert typing.get_args(hints["level"]) == ("result", "rules", "all")


def test_the_names_in_types_are_those_that_work():
    assert tuple(inspect.signature(read_options).parameters) == (*KEYWORDS, "unknown_keywords")
    for literal, names in [
        (FormatName, NAMES),
        (Convention, CONVENTIONS),
        (ProjectionKind, PROJECTIONS),
        (EquationKind, KINDS),
    ]:
        assert set(typing.get_args(literal)) == set(names)


def test_importing_the_package_loads_none_of_its_exports():
    program = "import sys, causaldsl; print(*(m for m in sys.modules if m.startswith('causaldsl')))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert set(done.stdout.split()) == {"causaldsl", "causaldsl.lazy"}
