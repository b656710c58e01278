"""What a manual shows of the installed causaldsl: parameters, options, attributes and JSON keys.

`PYTHONPATH=tests python tests/released/surface.py docs` prints it. Run at a release, that gives
the `surface.txt` in the release's folder. Each line names a thing and those of its parts that the
manual mentions.
"""

import importlib
import inspect
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt
from support.worlds import nested_napkins
from typer.main import get_command

import causaldsl as cd

WORD = r"[A-Za-z_]\w*"
EFFECT = "E[y | do(x = 1)] - E[y | do(x = 0)]"
IDENTIFY = "identification refusals equations bounds papers"
ESTIMATE = "estimation estimators designs general-estimators tutorial"
# What the manual describes on a page of its own, wherever it turns up.
DESCRIBED_APART = {"Graph", "Model", "Discovery", "Identification"}
BLOCKS = ("python", "json", "sh", "console")
# Mappings whose keys are the names of variables.
BY_VARIABLE = {
    "P",
    "any_value",
    "at",
    "codes",
    "do",
    "factual",
    "given",
    "kinds",
    "positions",
    "sum",
    "values",
}
# Keys whose values are names that the manual lists.
NAMING = {"criterion", "estimator", "method", "score", "test"}
# Attributes that only share their name with some other word of the manual.
COINCIDENCES = {"check", "data", "diagram", "first", "implications", "operands", "second", "tests"}
METHOD_PAGES = {
    "constraint": "pc fci rfci",
    "scores": "boss ges",
    "sparsest": "gsp gspo gfci",
    "lingam": "direct-lingam ica-lingam",
    "latent-lingam": "lv-lingam",
    "nonlinear": "anm pnl cam",
    "gradient": "notears dagma",
    "admg-search": "notears-admg",
}


def code_in(page, blocks=()):
    """The code in a page's prose and tables, and in its blocks of those labels."""
    found = MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
    parts = (part for token in found for part in token.children or ())
    inline = [part.content for part in parts if part.type == "code_inline"]
    return inline + [token.content for token in found if token.info in blocks]


def commands():
    """Each command's options, by its name."""
    main = importlib.import_module("causaldsl.cli.main")  # The first release has the app here.
    app = getattr(main, "app", None) or importlib.import_module("causaldsl.cli.app").app
    return {
        name: {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        for name, command in get_command(app).commands.items()
    }


def graph_results(examples):
    verma = cd.parse("latent u; a -> b -> c -> d; u -> b, d")
    training = cd.load(examples / "training.scm")
    yield "model", "language", verma
    yield "graph", "graphs", verma.graph
    yield "project", "graphs", cd.project(verma, "mag")
    yield "separated", "graphs drawing", cd.separated(verma, "a", "d", ["b", "c"])
    yield "implications", "graphs", cd.implications(verma)
    yield "is_legal", "graphs", cd.is_legal(verma, "cpdag")
    yield "compare", "graphs", cd.compare(cd.parse("a -> b -> c -> d"), verma)
    yield "adjust", "adjustment", cd.adjust(training, "training", "earnings")
    yield "adjust", "adjustment", cd.adjust(cd.load(examples / "coffee.scm"), "coffee", "insomnia")
    yield "is_adjustment_set", "adjustment", cd.is_adjustment_set(verma, "b", "d", ["c"])
    yield "draw", "drawing", cd.draw(verma)
    yield "report", "reports", cd.report(examples / "crops.scm", examples / "crops.csv")
    try:
        cd.parse("a -> a")
    except cd.ModelError as error:
        yield "ModelError", "language", error


def identifications(examples):
    names = "smoking napkin advertising mediation instrument necessity compliance"
    models = [cd.load(examples / f"{name}.scm") for name in names.split()]
    models += map(
        cd.parse,
        [
            "latent u; u -> x, y; x -> y; query P(y | do(x))",
            "continuous z; z -> x -> y; z -> y; query E[y^2 | do(x = 1)] - P(y > 3 | do(x = 0))",
            "z -> x -> y; z -> y; intervention rule { x := z }; query P(y | do(rule))",
            "graph cpdag; a -- b; a -> x; c -> x; x -> y; query P(y | do(x))",
            "binary x, y; x -> y; x <-> y; query P(y = 1 | do(x = 1))",
            "graph pag; a o-> x; b o-> x; x -> m -> y; query P(y, x | do(m))",
            nested_napkins(9),
        ],
    )
    for model in models:
        for query in model.queries:
            yield "identify", IDENTIFY, (result := cd.identify(model, query))
    yield "verify", "identification", cd.verify(model, result.to_dict())


def estimates():
    u, z, w, a, b, c = np.random.default_rng(0).normal(size=(6, 600))
    x = 1 * (z + a > 0)
    dose = z + u + a
    cases = [
        ("z -> x -> y; z -> y", {"z": z, "x": x, "y": 1 * (x + z + b > 0)}, {}),
        ("z -> x -> y; z -> y", {"z": 1 * (w > 0), "x": x, "y": 1 * (x + b > 0)}, {}),
        ("x -> m -> y; x <-> y", {"x": x, "m": x / 2 + b, "y": x / 2 + b + z + c}, {}),
        ("x -> m -> y; x <-> y", {"x": a, "m": a / 2 + b, "y": a / 2 + b + c}, {}),
        (
            "x -> m -> y; x <-> y",
            {"x": a, "m": a / 2 + b, "y": a / 2 + b + c},
            {"estimator": "simulation", "bootstrap": 20},
        ),
        (
            "w -> z -> x -> y; w <-> x, y",
            {"w": w, "z": w / 4 + z, "x": z / 2 + a, "y": z / 2 + a + b},
            {},
        ),
        ("z -> x; y := linear(x); x <-> y", {"z": z, "x": dose, "y": dose + u + b}, {}),
        ("z -> x; y := linear(x); x <-> y", {"z": z, "x": 0.09 * z + u, "y": z + b}, {}),
        ("binary x, y; x -> y; x <-> y", {"x": x, "y": 1 * (x + b > 0)}, {}),
        ("graph cpdag; x -- z; x -> y; w -> y", {"x": x, "z": z, "w": w, "y": x + w + b}, {}),
    ]
    adjusted = cases[0][:2]
    cases += [(*adjusted, {"estimator": name}) for name in ("regression", "weighting", "plug-in")]
    cases += [(*adjusted, {"learner": name, "folds": 2}) for name in ("linear", "boosting")]
    cases += [
        (*adjusted, {"query": "E[y | do(x)]", "terms": "z^2", "treatment_learner": "splines"}),
        (
            "x -> m -> y; x -> y",
            {"x": x, "m": x / 2 + b, "y": x + b + c},
            {"query": "E[y[x = 1, m = m[x = 0]] - y[x = 0]]"},
        ),
        (
            "x -> k -> t -> y; x, k -> y",
            {"x": x, "k": x / 2 + b, "t": 1 * (b / 2 + c > 0), "y": x + b + w},
            {"query": "E[y | do(x = 1, t = 1)]"},
        ),
        (
            "z -> x -> y; z -> y; intervention rule { x := z / 2 }",
            {"z": z, "x": z / 2 + a, "y": z + a + b},
            {"query": "E[y | do(rule)]"},
        ),
    ]
    for text, columns, options in cases:
        result = cd.estimate(cd.parse(text), pd.DataFrame(columns), **{"query": EFFECT, **options})
        yield "estimate", ESTIMATE, result
    randomised = 1 * (a > 0)
    rows = pd.DataFrame({"z": z, "x": randomised, "y": randomised + z + b})
    census = pd.DataFrame({"z": w})
    for text, source in [
        ("domain lab differs z", "P(* | do(x)) in lab"),
        ("selection s; z -> s", "P(* | s)"),
    ]:
        model = cd.parse(f"z -> x, y; x -> y; {text}; data {source}; data P(z)")
        yield "estimate", ESTIMATE, cd.estimate(model, {source: rows, "P(z)": census}, EFFECT)


def fits_and_simulations():
    truth = cd.parse(
        "a := Uniform(0, 2); b := a + Laplace(0, 1); c := b + Uniform(0, 2); d := c + Laplace(0, 1)"
    )
    rows = cd.simulate(truth, 400)
    coins = cd.parse("x ~ Bernoulli(0.5); y ~ Bernoulli(0.2 + 0.5*x)")
    yield "compute", "simulation", cd.compute(truth, "E[d | do(b = 1)]")
    yield "compute", "simulation", cd.compute(coins, "P(y | do(x))")
    yield "counterfactual", "simulation", cd.counterfactual(truth, {"a": 1, "b": 3}, {"a": 0})
    yield "falsify", "fitting", cd.falsify(cd.parse("a -> b -> c -> d; b <-> d"), rows)
    yield "fit", "fitting", (fit := cd.fit(cd.parse("a -> b -> c -> d"), rows))
    yield "fit['a -> b']", "fitting", fit["a -> b"]
    yield "independence_test", "independence", cd.independence_test(rows, "a", "c", ["b"])


def discoveries():
    truth = cd.parse("a := Uniform(0, 2); b := Laplace(0, 1); c := a + b + Uniform(0, 2)")
    rows = cd.simulate(truth, 300)
    for page, methods in METHOD_PAGES.items():
        for method in methods.split():
            yield f"discover({method})", f"discovery methods/{page}", cd.discover(rows, method)
    yield "discover", "discovery choosing", cd.discover(rows)
    yield "discover", "discovery choosing", cd.discover(rows, restarts=1)
    for method in ("boss", "ges", "gfci"):  # The default may choose another score for these rows.
        found = cd.discover(rows, method, score="gaussian-bic")
        yield f"discover({method})", "discovery", found
        yield "discover", "discovery", found
    yield "discover", "discovery", cd.discover(rows, "pc", evidence=True).explained()
    for test in ("fisher-z", "rank", "mixed", "kernel", "hsic", "g2", "chi2"):
        table = 1 * (rows > 1) if test in ("g2", "chi2") else rows
        yield "independence_test", "independence", cd.independence_test(table, "a", "c", test=test)
    for score in ("bdeu", "discrete-bic", "mixed-bic"):
        yield "discover", "discovery", cd.discover(1 * (rows > 1), "ges", score=score)
    for method, options in [
        ("pc", {"colliders": "majority", "depth": 1, "device": "cpu", "time_limit": 600}),
        ("fci", {"colliders": "conservative", "threads": 1}),
        ("gfci", {"start": "ges"}),
        ("direct-lingam", {"orient": "pc"}),
        ("cam", {"orient": "pc"}),
        ("dagma", {"score": "least-squares", "equal_variances": True, "polish": False}),
        ("notears-admg", {"graph_class": "bow-free", "restarts": 1}),
        ("pc", {"bootstrap": 2, "resampling": "replacement"}),
    ]:
        yield "discover", "discovery", cd.discover(rows, method, **options)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    yield "discover", "discovery methods/lingam", cd.discover(noise.cumsum(axis=1), "direct-lingam")
    confounded = cd.parse("latent u; a -> b; d -> c; u -> b, c")
    yield "discover", "discovery methods/constraint", cd.discover(confounded, "pc")
    query = "E[c | do(a = 1)] - E[c | do(a = 0.5)]"
    found = cd.discover(rows, "pc", bootstrap=4, query=query, estimator="regression")
    yield "discover(bootstrap)", "stability", found
    random = np.random.default_rng(0)
    weights = np.triu(random.random((6, 6)) < 0.6, 1) * random.uniform(0.3, 1, (6, 6))
    dense = random.normal(size=(200, 6)) @ np.linalg.inv(np.eye(6) - weights)
    yield "discover(bootstrap)", "stability", cd.discover(dense, "fci", alpha=0.1, bootstrap=3)


def add_attributes(parts, path, value, words, depth=0):
    """Note the attributes of `value` that are among the words, and theirs in turn."""
    kind = type(value)
    is_ours = kind.__module__.startswith("causaldsl")
    if depth > 3 or (depth and kind.__name__ in DESCRIBED_APART) or hasattr(value, "free_symbols"):
        return
    if isinstance(value, Mapping) and re.findall(WORD, path)[-1] not in BY_VARIABLE:
        for key in words.intersection(value):
            parts[f"{path}[]"].add(key)
            add_attributes(parts, f"{path}[{key}]", value[key], words, depth + 1)
    elif is_ours and not isinstance(value, str):
        for name in words.difference(dir(tuple), COINCIDENCES):
            try:
                attribute = getattr(value, name)
            except (AttributeError, cd.UsageError):  # A table of values has no single `value`.
                continue
            parts[f"{path}."].add(name)
            add_attributes(parts, f"{path}.{name}", attribute, words, depth + 1)
    elif isinstance(value, list | tuple):
        for item in value[:20]:
            add_attributes(parts, path, item, words, depth)


def is_name(value, words):
    return isinstance(value, str) and words.issuperset(re.findall(WORD, value))


def add_keys(parts, name, value, words, parent=""):
    """Note the JSON keys that are among the words, each under the key that holds it."""
    if isinstance(value, Mapping):
        for key in words.intersection(value):
            parts[f"{name} json{parent}"].add(key)
            if key in NAMING and is_name(value[key], words):
                parts[f"{name} json[{key}] is"].add(value[key].replace(" ", "_"))
            if key not in BY_VARIABLE:
                add_keys(parts, name, value[key], words, f"[{key}]")
    elif isinstance(value, list | tuple):
        for item in value:
            add_keys(parts, name, item, words, parent)


def surface(docs):
    """For each thing, the parts of it that exist and that the manual in `docs` mentions."""
    spans = {
        page.relative_to(docs).with_suffix("").as_posix(): " ".join(code_in(page, BLOCKS))
        for page in docs.rglob("*.md")
    }
    everything = " ".join(spans.values())
    words, options = set(re.findall(WORD, everything)), set(re.findall(r"--?[a-z-]+", everything))
    parts = defaultdict(set)
    for name, own in commands().items():
        parts["commands"].add(name)
        parts[f"command {name}"] = own & options
    for name in words.intersection(cd.__all__):
        parts["causaldsl."].add(name)
        if inspect.isfunction(function := getattr(cd, name)):
            parameters = inspect.signature(function).parameters.values()
            named = {p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
            parts[f"{name}()"] = named & words
    examples = docs.parent / "examples"
    with warnings.catch_warnings(action="ignore"):
        groups = graph_results(examples), identifications(examples), estimates()
        for group in (*groups, fits_and_simulations(), discoveries()):
            for name, pages, result in group:
                own = " ".join(spans[page] for page in [*pages.split(), "commands"])
                add_attributes(parts, name, result, set(re.findall(WORD, own)))
                if hasattr(result, "to_dict"):
                    add_keys(parts, name, result.to_dict(), words)
    return {thing: own for thing, own in parts.items() if own}


if __name__ == "__main__":
    for thing, own in sorted(surface(Path(sys.argv[1])).items()):
        print(f"{thing}: {' '.join(sorted(own))}")
