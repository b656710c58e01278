"""Bounds contain the truth, and the sharp ones are the optimum over response types."""

import itertools
import json
import random
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from support.worlds import Units, World, random_problem

import causaldsl as cd
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.identification.bounds.sharpness import parents_and_spouses
from causaldsl.identification.estimands.expressions import (
    CounterfactualProbability,
    LemmaReference,
    terms_in,
    walk,
)
from causaldsl.identification.estimands.json_form import JsonWriter

BOW, PLAIN, IV = "x -> y; x <-> y", "x -> y", "z -> x -> y; x <-> y"
SEEN, TRIED = "data P(*)", "data P(* | do(x))"
BOTH = f"{SEEN}; {TRIED}"
ARM, ATE = "P(y = 1 | do(x = 1))", "E[y | do(x = 1)] - E[y | do(x = 0)]"
ETT = "E[y[x = 1] - y[x = 0] | x = 1]"
PN, PS = "P(y[x = 0] = 0 | x = 1, y = 1)", "P(y[x = 1] = 1 | x = 0, y = 0)"
PNS, GAIN = "P(y[x = 1] = 1, y[x = 0] = 0)", "P(y[x = 1] > y[x = 0])"
IMMUNE = "P(y[x = 1] = 0, y[x = 0] = 0)"


def kinds(sizes):
    return "; ".join(f"discrete {v} {{{', '.join(map(str, range(n)))}}}" for v, n in sizes.items())


@cache
def solve(model, query):
    return cd.identify(cd.parse(model), query)


def ends(world, bounds, at):
    at = dict.fromkeys(bounds.lower.free_slots | bounds.upper.free_slots, 0) | at
    return world.value(bounds.lower, at), world.value(bounds.upper, at)


def truth(world, result, at):
    """A formula that compares two worlds has no expression, so it is counted here."""
    if result.query is not None:
        return world.value(result.query, at)
    assert result.text == GAIN
    treated, untreated = (world.outcome("y", [("x", 0)], {("x", 0): x}) for x in (1, 0))
    return world.weight[treated > untreated].sum()


QUERIES = [
    *("P(y | do(x))", ARM, ATE, ETT, PN, PS, PNS, GAIN, IMMUNE, "P(y > 0 | do(x))"),
    *("P(y | w, do(x))", "P(y = 1 | w > 0, do(x = 0))", "P(y, w | do(x))", "P(y | do(x, w))"),
    *("E[2 - y^2 | do(x)]", "E[y * w | do(x = 1)]", "P(y[x = 1] | x = 0)", f"{ARM} * ({ATE})"),
    *(f"log({ARM} / P(y = 1 | do(x = 0)))", f"{ARM} / (1 - {ARM})", f"({ATE}) / {ARM}"),
    *("P(y[x = 1] = 1, w[z = 0] = 0)", "P(y[x = 1] = 1 | y[x = 0] = 0)"),
]


def random_case(seed):
    rng = random.Random(seed)
    order = rng.choice(["zwxy", "wzxy", "zxwy", "zxyw"])
    pairs = list(itertools.combinations(order, 2))
    edges = {f"{a} -> {b}" for a, b in pairs if rng.random() < (0.7 if a + b == "zx" else 0.35)}
    edges |= {f"{a} <-> {b}" for a, b in rng.sample(pairs, rng.randint(0, 2))}
    edges |= {"x -> y"} | ({"x <-> y"} if rng.random() < 0.85 else set())
    sizes = {v: 2 + (rng.random() < 0.25) for v in "wxyz"}
    data = rng.choice([SEEN, SEEN, SEEN, BOTH, TRIED, f"{SEEN}; data P(* | do(z))"])
    return "; ".join([kinds(sizes), *sorted(edges), data]), sizes, rng.choice(QUERIES)


def check_random_case(seed):
    model, sizes, query = random_case(seed)
    result = solve(model, query)
    if bounds := result.bounds:
        world = Units(result.model.graph, seed, sizes)
        for at in world.settings(result.query.free_slots if result.query is not None else ()):
            lower, upper = ends(world, bounds, at)
            assert lower - 1e-9 <= truth(world, result, at) <= upper + 1e-9, (model, query)
        for end in (bounds.lower, bounds.upper):
            assert not any(
                isinstance(part, CounterfactualProbability | LemmaReference)
                for _, part in walk(end)
            )
            regimes = {frozenset(dict(term.do)) for term in terms_in(end)}
            assert regimes <= {source.do for source in result.model.data}
    return bounds


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_bounds_contain_the_truth_and_read_only_the_data(seed):
    check_random_case(seed)


class Types(World):
    """A distribution over response types: x for each level of z, and y for each level of x."""

    def __init__(self, graph, sizes, seed):
        self.size, rng = {"z": 1} | sizes, np.random.default_rng(seed)
        takes = itertools.product(range(self.size["x"]), repeat=self.size["z"])
        responds = itertools.product(range(self.size["y"]), repeat=self.size["x"])
        self.x, self.y = map(np.array, zip(*itertools.product(takes, responds), strict=True))
        self.weight = rng.dirichlet([0.15] * len(self.x)) + 1e-4
        self.weight /= self.weight.sum()
        self.confounded = ("x", "<->", "y") in graph.edges
        if not self.confounded:
            table = self.weight.reshape(self.size["x"], -1)
            self.weight = np.outer(table.sum(1), table.sum(0)).ravel()

    def rows(self, z=0, x=None, y=None, do=None):
        """Which types show these values."""
        taken = self.x[:, z] if do is None else np.full(len(self.x), do)
        shown = self.y[np.arange(len(taken)), taken]
        return ((taken == x) | (x is None)) & ((shown == y) | (y is None))

    def table(self, variables, do, domain):
        names = variables + do
        table = np.zeros([self.size[name] for name in names])
        for cell, z in itertools.product(np.ndindex(table.shape), range(self.size["z"])):
            at = dict(zip(names, cell, strict=True))
            if at.get("z", z) == z:
                rows = self.rows(z, at.get("x"), at.get("y"), at["x"] if do else None)
                table[cell] += self.weight @ rows / self.size["z"]
        return table

    def optimum(self, data, score, among):
        """The least and greatest mean of the score over the types that fit the data."""
        z, x, y = (range(self.size[name]) for name in "zxy")
        fixed = [self.rows(*cell) for cell in itertools.product(z, x, y)] * (SEEN in data)
        fixed += [self.rows(y=b, do=a) for a in x for b in y] * (TRIED in data)
        # Counts in place of shares keep rare rows above the solver's tolerance.
        counts = 1e4 * self.weight
        matrix, targets = list(fixed), [counts @ row for row in fixed]
        for a, response in itertools.product(
            x, [] if self.confounded else np.unique(self.y, axis=0)
        ):
            share = self.weight @ self.rows(x=a)
            matrix.append((self.y == response).all(1) * (self.rows(x=a) - share))
            targets.append(0)
        cost = score * among / (counts @ among)
        return [
            s * linprog(s * cost, A_eq=np.array(matrix, float), b_eq=targets).fun for s in (1, -1)
        ]


# For each query: a unit's score from its outcomes under x = 0 and 1, and whom it is about.
SCORES = {
    ARM: (lambda y0, y1: y1 == 1, {}),
    "P(y | do(x))": (lambda y0, y1: y0 == 0, {}),
    "P(y > 0 | do(x = 0))": (lambda y0, y1: y0 > 0, {}),
    "E[3 - 2*y^2 | do(x = 1)]": (lambda y0, y1: 3 - 2 * y1**2, {}),
    ATE: (lambda y0, y1: y1 - y0, {}),
    ETT: (lambda y0, y1: y1 - y0, {"x": 1}),
    PN: (lambda y0, y1: y0 == 0, {"x": 1, "y": 1}),
    PS: (lambda y0, y1: y1 == 1, {"x": 0, "y": 0}),
    PNS: (lambda y0, y1: (y1 == 1) & (y0 == 0), {}),
    GAIN: (lambda y0, y1: y1 > y0, {}),
    IMMUNE: (lambda y0, y1: (y1 == 0) & (y0 == 0), {}),
}
CAUSATION = [PN, PS, PNS, IMMUNE]
SHARP = [
    *((BOW, SEEN, sizes, query) for sizes in ("22", "33") for query in SCORES),
    *((IV, SEEN, sizes, query) for sizes in ("222", "223") for query in list(SCORES)[:6]),
    *((BOW, BOTH, sizes, query) for sizes in ("22", "23") for query in CAUSATION),
    *((PLAIN, SEEN, "22", query) for query in [*CAUSATION, GAIN]),
    *((graph, TRIED, "22", PNS) for graph in (BOW, PLAIN)),
    (BOW, BOTH, "22", GAIN),
]


@pytest.mark.parametrize(("graph", "data", "sizes", "query"), SHARP)
def test_sharp_bounds_are_the_optimum_of_the_linear_program(graph, data, sizes, query):
    sizes = dict(zip("xyz", map(int, sizes), strict=False))
    result = solve(f"{kinds(sizes)}; {graph}; {data}", query)
    assert result.bounds.sharp
    score, among = SCORES[query]
    for seed in range(10 if graph == IV or data == BOTH else 2):
        world = Types(result.model.graph, sizes, seed)
        share = np.mean([world.rows(z, **among) for z in range(world.size["z"])], axis=0)
        best = world.optimum(data, score(world.y[:, 0], world.y[:, 1]), share)
        assert ends(world, result.bounds, {}) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "query", "method", "sharp"),
    [
        (f"{BOW}; w -> x, y", ARM, "Manski", True),
        (f"{IV}; w -> z, x, y", ARM, "Balke-Pearl", True),
        (f"{IV}; w -> z, y", ARM, "Balke-Pearl", False),
        (f"{IV}; z -> y", ARM, "Manski", True),
        (f"{IV}; z <-> y", ARM, "Manski", False),
        (f"{IV}; z <-> y; {SEEN}; data P(x, y | do(z))", ARM, "Balke-Pearl", False),
        (f"{BOW}; z <-> x", ARM, "Balke-Pearl", False),
        (f"{IV}; monotone z -> x", ARM, "Balke-Pearl", False),
        (f"{BOW}; w -> x, y; {BOTH}", PNS, "Tian-Pearl", True),
        ("latent u, v; z -> x -> y; u -> v -> x; u -> y", ARM, "Balke-Pearl", True),
        (f"{BOW}; latent u; y -> u; w -> u", ARM, "Manski", True),
        (BOW, f"{ARM} / (1 - {ARM})", "Manski", False),
        ("x -> y; data P(x); data P(y)", "P(x = 1, y = 1)", "Fréchet", False),
    ],
)
def test_methods_and_labels(model, query, method, sharp):
    bounds = solve(f"binary w, x, y, z; {model}", query).bounds
    assert (bounds.method, bounds.sharp) == (method, sharp)


def test_levels_are_those_declared():
    model = f"binary x {{off, on}}; ordinal y {{low, high}}; {PLAIN}"
    bounds = solve(model, "P(y[x = on] > y[x = off])").bounds
    assert str(bounds.upper) == "min(P(y = high | x = on), P(y = low | x = off))"
    bounds = solve(f"binary x; discrete y {{10, 20, 50}}; {BOW}", "E[y | do(x = 1)]").bounds
    assert str(bounds.upper) == "E[y | x = 1] P(x = 1) + 50 [1 − P(x = 1)]"


@pytest.mark.parametrize(
    ("model", "query"),
    [
        ("binary x; continuous y", "P(y | do(x))"),
        ("binary x; continuous y", "E[y | do(x = 1)]"),
        ("continuous x; binary y", ARM),
        (f"binary x, y; {TRIED}", PN),
        ("binary x, y; selection s; x -> s", ARM),
        ("binary x, y", f"1 / ({ATE})"),
        ("binary x, y", " * ".join([f"({ATE})"] * 20)),
    ],
)
def test_no_bounds_are_made_up(model, query):
    assert solve(f"{model}; {BOW}", query).bounding == (None, ())


def test_missing_kinds_are_named():
    assert solve(BOW, ARM).to_dict()["kinds_for_bounds"] == {"x": [0, 1], "y": [0, 1]}
    assert "Declaring x, y as 'binary'" in str(solve(BOW, ARM))
    assert "Declaring z as 'binary'" in str(solve(f"binary x, y; {IV}", ARM))


@pytest.mark.parametrize(
    ("equations", "sizes"),
    [
        ("x ~ Bernoulli(0.5); y ~ table(x) { 0: 0.9, 0.1; 1: 0.3, 0.7 }", {"x": 2, "y": 2}),
        ("discrete x; x ~ Categorical(0.2, 0.3, 0.5); y ~ Binomial(2, x/4)", {"x": 3, "y": 3}),
    ],
)
@pytest.mark.parametrize("query", [PN, "E[y[x = 0] | x = 1, y = 1]"])
def test_tables_and_draws_give_their_levels(equations, sizes, query):
    drawn, declared = solve(equations, query), solve(f"{kinds(sizes)}; {PLAIN}", query).bounds
    assert (drawn.bounds.lower, drawn.bounds.upper) == (declared.lower, declared.upper)
    assert not drawn.bounding.undeclared


def test_drawn_levels_do_not_hold_for_an_action_outside_them():
    model = "binary y, z; x ~ Bernoulli(0.2 + z/2); x -> y; x <-> y"
    assert solve(model, ARM).bounds.method == "Balke-Pearl"
    assert solve(model, "P(y = 1 | do(x = 5))").bounds is None


def test_neighbours_are_those_of_the_latent_projection():
    for seed in range(100):
        drawn, rng = random_problem(seed)[0].graph, random.Random(seed)
        graph = type(drawn).diagram(drawn.nodes, drawn.edges, rng.sample(drawn.nodes, 2))
        projected = latent_projection(graph)
        for node in projected.nodes:
            expected = tuple(set(projected.linked(node, link)) for link in ("<-", "<->"))
            assert parents_and_spouses(graph, node) == expected


def test_bounds_do_not_pair_up_the_children_of_a_latent(monkeypatch):
    children = ", ".join(f"c{i}" for i in range(50))
    result = solve(f"binary x, y; latent u; x -> y; u -> x, y, {children}", ARM)
    sizes = []

    def counted(nodes, size):
        sizes.append(len(nodes))
        return itertools.combinations(nodes, size)

    monkeypatch.setattr(sys.modules[latent_projection.__module__], "combinations", counted)
    assert str(result.bounds.lower) == "P(x = 1, y = 1)"
    assert max(sizes, default=0) <= 2


def test_every_format_shows_the_bounds():
    result = solve(f"binary x, y, z; {IV}", ATE)
    saved = json.loads(result.render("json"))["bounds"]
    assert saved["lower"] == JsonWriter(result.model).expression(result.bounds.lower)
    assert (saved["method"], saved["sharp"]) == ("Balke-Pearl", True)
    assert "at least max(P(x = 1, y = 1 | z = 0),\n" in str(result)
    assert r"\text{at least} \quad \text{max}" in result.render("latex")


def test_bounds_import_no_numerical_library():
    code = (
        f"import sys, causaldsl as cd; model = cd.parse('binary x, y, z; {IV}');"
        f"assert cd.identify(model, '{ATE}').bounds;"
        "assert not {'numpy', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
