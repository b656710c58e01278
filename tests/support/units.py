"""Truth for any query in a model with explicit noise, from every joint state of that noise.

A model is JSON data, as a witness is saved. This shares no code with the product's checker.
"""

import itertools
import math

import numpy as np
from support.worlds import OPERATORS, World, setting

from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.reach import topological_order
from causaldsl.ir import formulas as ir
from causaldsl.ir.queries import MeanOf, Quantity, QueryName


class Population:
    def __init__(self, model, saved, at=None):
        self.model, self.at = model, at or {}
        self.rows = {row["node"]: row for row in saved["equations"]}
        noise = {name: np.array(masses) for name, masses in saved["noise"].items()}
        # Each draw of a policy is one more noise: its probabilities are multiples of a tenth.
        noise |= {"policy": np.full(10, 0.1)} if model.interventions else {}
        states = np.indices([len(p) for p in noise.values()]).reshape(len(noise), -1)
        self.noise = dict(zip(noise, states, strict=True))
        self.weight = np.prod([noise[name][state] for name, state in self.noise.items()], axis=0)

    def value(self, name, world, rules):
        if name in world:
            return world[name]
        if name in rules:

            def read(variable):
                is_natural = variable.name == name
                return (self.natural if is_natural else self.value)(variable.name, world, rules)

            return self.formula(rules[name].formula, read)
        return self.natural(name, world, rules)

    def natural(self, name, world, rules):
        def place(parent):
            if parent in self.noise:
                return self.noise[parent]
            labels = np.array(self.rows[parent]["labels"])
            return np.searchsorted(labels, self.value(parent, world, rules), side="right") - 1

        row = self.rows[name]
        found = np.array(row["labels"])[np.array(row["values"])[tuple(map(place, row["parents"]))]]
        return np.broadcast_to(found, self.weight.shape)

    def formula(self, part, read):
        if isinstance(part, ir.Variable | Quantity | QueryName):
            return read(part)
        inner = [self.formula(child, read) for child in ir.children_of(part)]
        match part:
            case ir.Constant(value):
                return value
            case ir.Draw("Bernoulli"):
                return 1 * (self.noise["policy"] < round(10 * inner[0]))
            case ir.Comparison(_, relation, _):
                return 1 * OPERATORS[relation](*inner)
            case ir.Logical(word):
                return 1 * (np.all if word == "and" else np.any)(inner, axis=0)
            case ir.Not() | ir.Negative():
                return 1 - inner[0] if isinstance(part, ir.Not) else -inner[0]
            case ir.Conditional():
                return np.where(*inner)
            case ir.Call(function):
                return getattr(np, function)(*inner)
            case ir.Power():
                return inner[0] ** inner[1]
        total = inner[0]
        for sign, operand in zip(part.operators, inner[1:], strict=True):
            total = OPERATORS[sign](total, operand)
        return total

    def leaf(self, leaf):
        if isinstance(leaf, QueryName):
            return self.answer(self.model.query_named[leaf.name].formula)
        chosen = (each for each in self.model.interventions if each.name in leaf.policies)
        rules = {rule.variable: rule for each in chosen for rule in each.mechanisms}

        def read(variable):
            world = {}
            for action in (*leaf.do, *variable.under):
                set_to = action.value or ir.Constant(self.at[action.variable])
                world[action.variable] = self.formula(set_to, read)
            return self.value(variable.name, world, rules)

        def holds(events):
            truths = (
                read(e) == self.at.get(e.name, 1)
                if isinstance(e, ir.Variable)
                else self.formula(e, read)
                for e in events
            )
            return math.prod(truths, start=np.ones(len(self.weight)))

        asked = self.formula(leaf.formula, read) if isinstance(leaf, MeanOf) else holds(leaf.events)
        weight = self.weight * holds(leaf.given)
        with np.errstate(invalid="ignore"):
            return (weight * asked).sum() / weight.sum()

    def answer(self, query):
        return self.formula(query, self.leaf)

    def table(self, names, do):
        """The joint of the variables under each setting of the actions, which come last."""
        labels = {name: self.rows[name]["labels"] for name in (*names, *do)}
        table = np.zeros([len(each) for each in labels.values()])
        for places in itertools.product(*(range(len(labels[x])) for x in do)):
            world = {x: labels[x][place] for x, place in zip(do, places, strict=True)}
            seen = (np.searchsorted(labels[v], self.value(v, world, {})) for v in names)
            np.add.at(table, (*seen, *places), self.weight if names else 1.0)
        return table

    def source(self, source):
        names = [*sorted(source.variables), *sorted(source.given)]
        table = self.table(names, sorted(source.do))
        table = table[
            tuple(slice(1, 2) if v in self.model.graph.selection else slice(None) for v in names)
        ]
        return table / table.sum(tuple(range(len(source.variables))), keepdims=True)


class Estimands(World):
    """Evaluates estimands on the data of one such model."""

    def __init__(self, model, saved):
        self.model = model
        sides = {None: saved} | saved["domains"]
        self.populations = {name: Population(model, each) for name, each in sides.items()}
        self.size = {row["node"]: row["levels"] for row in saved["equations"]}
        self._tables = {}

    def table(self, variables, do, domain):
        if (variables, do, domain) not in self._tables:
            self._tables[variables, do, domain] = self.populations[domain].table(variables, do)
        return self._tables[variables, do, domain]

    def probability(self, term, values):
        if not term.policies:
            return super().probability(term, values)
        [(name, _)], target = term.outcomes, self.populations[None]
        at = {slot[0]: setting(slot, values) for slot in term.given + term.do}
        [rule] = [rule for rule in self.model.interventions[0].mechanisms if rule.variable == name]
        drawn = target.formula(rule.formula, lambda variable: at[variable.name])
        return (target.weight * (drawn == setting(term.outcomes[0], values))).sum()


def random_model(model, seed):
    """A random positive model of the projection. A variable without declared levels has three."""
    graph, rng = latent_projection(model.graph), np.random.default_rng(seed)
    levels = {v: 2 if v in graph.selection else 3 for v in graph.nodes}
    levels |= {kind.variable: len(kind.levels) for kind in model.kinds}
    shared = {f"{a}&{b}": (a, b) for a, link, b in graph.edges if link == "<->"}

    def mechanism(name):
        parents = [*graph.parents(name), *(u for u, pair in shared.items() if name in pair)]
        shape = [levels.get(parent, 2) for parent in parents]
        constants = [np.full(shape, level) for level in range(levels[name])]
        total = np.indices(shape).sum(0) if shape else np.array(0)
        varied = [
            total % levels[name],
            (1 + total) % levels[name],
            rng.integers(0, levels[name], shape),
        ]
        values = np.stack(constants + varied * bool(shape))
        row = {"node": name, "levels": levels[name], "labels": list(range(levels[name]))}
        row |= {"parents": [f"noise of {name}", *parents], "values": values}
        return row, rng.dirichlet([4] * len(values))

    def population(mechanisms):
        own = {f"noise of {name}": masses for name, (_, masses) in mechanisms.items()}
        return {"noise": hidden | own, "equations": [row for row, _ in mechanisms.values()]}

    hidden = {name: rng.dirichlet([4, 4]) for name in shared}
    target = {name: mechanism(name) for name in topological_order(graph)}
    domains = {
        d.name: population(target | {v: mechanism(v) for v in d.differs}) for d in model.domains
    }
    return population(target) | {"domains": domains}


def assert_true_estimand(result, seed=0):
    """The estimand equals the query that was asked, at every value of its symbols."""
    saved, lemmas = random_model(result.model, seed), result.proof.lemmas
    data, target = Estimands(result.model, saved), Population(result.model, saved)
    bare = (part for part in ir.parts_of(result.asked.formula) if isinstance(part, ir.Variable))
    free = result.estimand.free_slots | result.query.free_slots
    acted = (p.variable for p in ir.parts_of(result.asked.formula) if isinstance(p, ir.Action))
    defaults = dict.fromkeys([*acted, *(variable.name for variable in bare)], 1)
    for at in data.settings(free):
        target.at = defaults | {name: value for (name, _), value in at.items()}
        if np.isfinite(truth := target.answer(result.asked.formula)):
            assert abs(data.value(result.estimand, at, lemmas) - truth) < 1e-9


def assert_true_witness(result, witness):
    """Both models are the graph's, share positive data, and give the query their stated values."""
    model, allowed = result.model, latent_projection(result.model.graph)
    for saved in witness:
        rows = {row["node"]: row for row in saved["equations"]}
        assert set(rows) == set(allowed.nodes)
        edges = set(map(tuple, saved.get("diagram", allowed.edges)))
        for domain, each in ({None: saved} | saved["domains"]).items():
            differs = next((d.differs for d in model.domains if d.name == domain), ())
            readers = {noise: [] for noise in each["noise"]}
            for row in each["equations"]:
                name, kind = row["node"], model.kind_of.get(row["node"])
                assert not (kind and kind.levels) or tuple(row["labels"]) == kind.levels
                for parent in row["parents"]:
                    assert parent in readers or (parent, "->", name) in edges
                    readers.get(parent, []).append(name)
                    assert name in differs or each["noise"].get(parent) == saved["noise"].get(
                        parent
                    )
                assert name in differs or row == rows[name]
            for names in readers.values():
                assert all(
                    (a, "<->", b) in edges for a, b in itertools.combinations(sorted(names), 2)
                )
    for source in model.data:
        sides = (saved["domains"].get(source.domain, saved) for saved in witness)
        first, second = (Population(model, side).source(source) for side in sides)
        assert first.min() > 0
        assert np.abs(second / first - 1).max() < 1e-9
    values = [Population(model, s, s["at"]).answer(result.asked.formula) for s in witness]
    assert np.allclose(values, [saved["value"] for saved in witness], rtol=0, atol=1e-9)
    assert abs(values[0] - values[1]) > 1e-4
