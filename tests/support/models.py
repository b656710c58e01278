"""Hypothesis strategies for legal models that use every part of the IR, under awkward names."""

from itertools import combinations, product

from hypothesis import strategies as st

from causaldsl.graphs.graph import Graph
from causaldsl.ir import formulas as f
from causaldsl.ir import mechanisms as m
from causaldsl.ir.model import Appearance, Forbidden, Kind, Model, Tiers
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Query, QueryName
from causaldsl.ir.sources import Domain, Source

AWKWARD = [
    *("E", "P", "o", "f", "do", "in", "as", "if", "not", "and", "data", "query", "latent", "table"),
    *("linear", "Normal", "1", "1e3", "*", "", " ", "a b", "a.b", "a.", '"', "\\", "\\u{41}", "#"),
    *("a\nb", "\r", "->", "→", "“a”", "(", ";", "é", "e\u0301", "\u212b", "年齢", "आयु", "\ufeff"),
]
names = st.sampled_from(AWKWARD) | st.text(max_size=4)
numbers = st.integers(-(10**20), 10**20) | st.floats(-1e30, 1e30)
relations = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])


def subsets(items, min_size=0):
    items = list(items)
    if not items:
        return st.just(())
    return st.lists(st.sampled_from(items), min_size=min_size, unique=True).map(tuple)


def arithmetic(inner):
    def runs(signs):
        rest = st.lists(st.tuples(st.sampled_from(signs), inner), min_size=1, max_size=3)
        return st.builds(
            lambda first, more: f.Arithmetic(
                (first, *(operand for _, operand in more)), tuple(sign for sign, _ in more)
            ),
            inner,
            rest,
        )

    constants = numbers.map(f.Constant)
    return st.one_of(
        runs("+-"),
        runs("*/"),
        st.builds(f.Negative, inner),
        st.builds(f.Power, inner | constants, inner),
        st.builds(f.Power, inner, constants),
        st.builds(f.Call, st.just("max"), st.tuples(inner, constants)),
    )


def logic(inner):
    return st.one_of(
        st.builds(f.Logical, st.sampled_from(["and", "or"]), st.tuples(inner, inner)),
        st.builds(f.Not, inner),
    )


def right_sides(leaves):
    """No operation has only constant operands, so none can overflow."""

    def larger(inner):
        return st.one_of(
            arithmetic(inner),
            logic(inner),
            st.builds(f.Comparison, inner, relations, inner),
            st.builds(f.Conditional, inner, inner, inner),
            st.builds(f.Call, st.sampled_from(["f", "f_y"]), st.tuples(inner)),
            st.builds(f.Draw, st.just("Normal"), st.tuples(inner, inner)),
        )

    noise = f.Draw("Uniform", (f.Constant(-1), f.Constant(0.5)))
    return st.recursive(st.sampled_from([*leaves, noise]), larger, max_leaves=6)


@st.composite
def quantities(draw, variables, labelled, policy):
    y, x, z = draw(st.permutations(variables))[:3]
    value = st.none() | numbers.map(f.Constant)
    nested = f.Action(z, f.Variable(z, (f.Action(x, f.Constant(0)),)))
    under = draw(subsets([f.Action(x, draw(value)), nested]))
    outcome = f.Variable(y, under)
    level = f.Comparison(f.Variable(labelled.variable), "==", f.Constant(labelled.levels[0]))
    do = draw(subsets([f.Action(x, draw(value))]))
    behind = {
        "given": draw(subsets([f.Variable(z), level])),
        "do": do,
        "policies": () if do else draw(subsets([policy])),
    }
    if draw(st.booleans()):
        formula = draw(st.just(outcome) | arithmetic(st.just(outcome)))
        return MeanOf(formula, **behind)
    comparison = st.builds(f.Comparison, st.just(outcome), relations, numbers.map(f.Constant))
    return ProbabilityOf((draw(st.just(outcome) | comparison | logic(comparison)),), **behind)


@st.composite
def tables(draw, variable, parents):
    chances = st.floats(0, 1).map(lambda p: (p, 1 - p))
    settings = product(*(sorted(parent.levels) for parent in parents))
    rows = tuple((setting, draw(chances)) for setting in settings)
    return m.ProbabilityTable(variable, tuple(parent.variable for parent in parents), rows)


@st.composite
def models(draw):
    every = draw(st.lists(names, min_size=18, max_size=18, unique=True))
    hidden, selected, region, coin, *plain = every[:9]
    north, south, free, fixed, policy, lab, first, second, symbol = every[9:]
    a, b, c, d, e = plain
    labelled = Kind(
        region, draw(st.sampled_from(["binary", "discrete", "ordinal"])), (north, south)
    )
    coefficient = f.Coefficient(free)
    in_north = f.Comparison(f.Variable(region), "==", f.Constant(north))
    leaves = [coefficient, in_north, *map(f.Variable, (hidden, a, b, c))]
    mechanisms = (
        draw(tables(coin, draw(subsets([labelled])))),
        m.Linear(c, draw(subsets([a, b]))),
        m.Equation(d, draw(right_sides(leaves))),
        m.Equation(e, f.Call("g", (f.Variable(d),))),
    )
    pair = tuple(sorted((a, c)))
    covariances = draw(subsets([m.Covariance(pair, f.Negative(coefficient))]))
    edges = [(parent, "->", each.variable) for each in mechanisms for parent in each.parents]
    edges += draw(subsets([(hidden, "->", a), (a, "->", b), (e, "->", selected)]))
    edges += draw(subsets((x, "<->", y) for x, y in combinations((a, b, d), 2)))
    edges += [(a, "<->", c)] * len(covariances)
    graph = Graph.diagram(draw(st.permutations(every[:9])), edges, [hidden], [selected])
    terms = quantities(plain, labelled, policy)
    changes = (m.Equation(region, f.Constant(south)), m.Equation(b, f.Constant(draw(numbers))))
    look = Appearance(a, draw(st.sampled_from([None, f"shown {symbol}"])), (draw(numbers), 0.5))
    source = Source(
        frozenset(draw(subsets([region, coin, c, d, e], min_size=1))),
        frozenset(draw(subsets([a, selected]))),
        frozenset(draw(subsets([b]))),
        draw(st.sampled_from([None, lab])),
        draw(st.none() | names.filter(bool)),
    )
    return Model(
        graph,
        kinds=(labelled, *draw(subsets([Kind(coin, "binary", (0, 1)), Kind(a, "continuous")]))),
        appearances=draw(subsets([look])),
        mechanisms=mechanisms,
        parameters=(m.Parameter(free), m.Parameter(fixed, draw(numbers))),
        covariances=covariances,
        monotone=draw(subsets([m.Monotone(d, e)])),
        interventions=(m.Intervention(policy, changes),),
        domains=(Domain(lab, frozenset(draw(subsets([hidden, a, b])))),),
        sources=draw(subsets([source])),
        queries=(
            Query(draw(terms), first),
            Query(
                draw(arithmetic(terms | st.just(QueryName(first)))),
                draw(st.just(second) | st.none()),
            ),
        ),
        tiers=draw(subsets([Tiers((frozenset([a, region]), frozenset([d])))])),
        forbidden=draw(subsets([Forbidden(e, "->", a), Forbidden(min(b, e), "--", max(b, e))])),
    )
