"""Random small models and queries of every family, as text."""

import itertools
import random

FAMILIES = [
    "plain",
    "contrast",
    "counterfactual",
    "strata",
    "selection",
    "subpopulation",
    "selected_counterfactual",
    "partial",
    "transport",
    "policy",
    "spelling",
    "symbols",
    "selected_policy",
]


def random_question(family, seed, sizes=(2, 4)):
    """A model's text, and a query's. Variables are a, b, …, in causal order."""
    question = _Question(family, seed, sizes)
    query = getattr(question, family)()
    return "\n".join(question.lines), query


def conditional(events, given):
    return f"P({', '.join(events)}{' | ' * bool(given)}{', '.join(given)})"


class _Question:
    def __init__(self, family, seed, sizes):
        self.rng = rng = random.Random(f"{family} {seed}")
        self.nodes = nodes = list("abcdefghijklmn"[: rng.randint(*sizes)])
        *self.causes, self.y = nodes
        self.x = rng.choice(self.causes)
        self.others = [v for v in self.causes if v != self.x]
        pairs, density = list(itertools.combinations(nodes, 2)), min(0.75, 3 / len(nodes))
        self.lines = [f"observed {', '.join(nodes)}"]
        self.lines += [f"{a} -> {b}" for a, b in pairs if rng.random() < density]
        self.lines += [f"{a} <-> {b}" for a, b in pairs if rng.random() < density / 2.5]
        if family in ("strata", "spelling", "symbols") or self.bit():
            ternary = rng.choice(nodes) if "policy" not in family and rng.random() < 0.25 else None
            self.lines += [f"binary {v}" for v in nodes if v != ternary]
            self.lines += [f"discrete {ternary} {{0, 1, 2}}"] if ternary else []

    def bit(self):
        return self.rng.randint(0, 1)

    def some(self, names, share=0.3):
        return [v for v in names if self.rng.random() < share]

    def potential(self, variable):
        earlier = self.nodes[: self.nodes.index(variable)]
        under = [f"{w} = {self.bit()}" for w in self.some(earlier, 0.5)]
        if len(earlier) > 1 and not under and self.bit():
            first, second = sorted(self.rng.sample(earlier, 2))
            under = [f"{first} = 1", f"{second} = {second}[{first} = 0]"]
        return f"{variable}[{', '.join(under)}]" if under else variable

    def source(self):
        do = self.some(self.causes)
        rest = [v for v in self.nodes if v not in do]
        seen = self.some(rest, 0.7) or rest[-1:]
        behind = self.some([v for v in rest if v not in seen], 0.5)
        return f"data {conditional(seen, behind + [f'do({v})' for v in do])}"

    def select(self):
        causes = self.some(self.nodes) or [self.rng.choice(self.nodes)]
        self.lines += ["selection s", *(f"{v} -> s" for v in causes)]
        self.lines += [f"{v} <-> s" for v in self.some(self.nodes, 0.1)]

    def means(self):
        given = "".join(f", {v} = {self.bit()}" for v in self.some(self.others))
        return [f"E[{self.y} | do({self.x} = {at}){given}]" for at in (1, 0)]

    def effect(self):
        return self.plain() if self.bit() else " - ".join(self.means())

    def plain(self):
        return conditional([self.y], [*self.some(self.others), f"do({self.x})"])

    def contrast(self):
        treated, untreated = (f"{self.y}[{self.x} = {at}]" for at in (1, 0))
        forms = [
            "{0} - {1}",
            "{0} / {1}",
            "log({0}) - log({1})",
            f"E[{treated} - {untreated} | {self.x} = 1]",
            f"E[{self.potential(self.y)}] - E[{self.potential(self.y)}]",
            f"P({treated} = 1, {untreated} = 0) - P({treated} = 0, {untreated} = 1)",
        ]
        return self.rng.choice(forms).format(*self.means())

    def counterfactual(self):
        variables = [self.y, *self.rng.choices(self.nodes, k=self.rng.randint(1, 2))]
        events = [f"{p} = {self.bit()}" for p in dict.fromkeys(map(self.potential, variables))]
        cut = self.rng.randint(1, len(events))
        self.lines += ["data P(*)", f"data P(* | do({self.x}))"] * self.bit()
        return conditional(events[:cut], events[cut:])

    def strata(self):
        m = self.rng.choice(self.nodes[self.nodes.index(self.x) + 1 :])
        stratum = [f"{m}[{self.x} = {at}] = {self.bit()}" for at in (1, 0)]
        asked = self.potential(self.y) if self.bit() else self.y
        is_repeated = any(event.startswith(f"{asked} =") for event in stratum)
        return conditional([f"{self.y if is_repeated else asked} = 1"], stratum)

    def selection(self):
        self.select()
        self.lines += ["data P(* | s)", self.source()] * self.bit()
        return self.effect()

    def subpopulation(self):
        self.select()
        return conditional([self.y], [*self.some(self.others), "s", f"do({self.x})"])

    def selected_counterfactual(self):
        self.select()
        seen = [f"{v} = {self.bit()}" for v in self.some(self.causes, 0.5)] + ["s = 1"] * self.bit()
        return conditional([f"{self.potential(self.y)} = 1"], seen)

    def partial(self):
        self.lines += [self.source() for _ in range(self.rng.randint(1, 3))]
        return self.effect()

    def transport(self):
        differing = ", ".join(self.some(self.nodes) or self.nodes[:1])
        self.lines += [f"domain lab differs {differing}", f"{self.source()} in lab"]
        self.lines += self.some(["data P(*)", f"data P(* | do({self.x})) in lab"], 0.5)
        return self.effect()

    def selected_policy(self):
        self.select()
        return self.policy(", s = 1" * self.bit())

    def policy(self, selected=""):
        read = self.rng.choice(self.nodes[: self.nodes.index(self.x) + 1])
        rules = ["Bernoulli(0.3)", f"if {read} == 1 then 0 else 1"]
        rules += [f"if {read} == 0 then Bernoulli(0.5) else 1"]
        self.lines += [f"intervention rule {{ {self.x} := {self.rng.choice(rules)} }}"]
        given = "".join(f", {v} = {self.bit()}" for v in self.some(self.others))
        return f"E[{self.y} | do(rule){given}{selected}]" + f" - E[{self.y}]" * self.bit()

    def spelling(self):
        x, y = self.x, self.y
        forms = [
            f"P({y}[{x} = 1] = 1 and {x} = {self.bit()})",
            f"E[{y}[{x} = {self.bit()}] | {x} > 0]",
            f"E[({y} + {self.rng.choice([*self.others, y])}) / 2 | do({x} = 1)]",
            f"P({y}[{x} = 1] > {y}[{x} = 0])",
            f"E[2 * ({y}[{x} = 1] - {y}[{x} = 0])]",
            f"P(not {y}[{x} = 1] = 0 | {self.rng.choice(self.causes)} != 0)",
            f"P({y} = 1 | do({x} = 1)) + P({y} != 1 | do({x} = 1))",
        ]
        return self.rng.choice(forms)

    def symbols(self):
        """Conditions without a value, which the events and formulas read too."""
        x, y, w = self.x, self.y, self.rng.choice(self.causes)
        self.lines += ["data P(*)", f"data P({y} | do({x}))"] * self.bit()
        forms = [
            f"E[{w} * {y} + (1 - {w}) * {y}[{x} = 1] | {w}]",
            f"P({y}[{x} = 1] = 1 or {w} = 1 | {w})",
            f"E[{w} * {y}[{x} = 1] | {w}] - E[{y}[{x} = 1] | {w}]",
            f"E[{y}[{x} = 1] - {y}[{x} = 0] | {w}]",
            f"P({y}[{x} = 1] > {y}[{x} = 0] | {y})",
            f"P({w} > 0, {y}[{x} = 0] = 1 | {w})",
            f"P({y} = 1 | {y} = 1 or {w} = 1)",
        ]
        return self.rng.choice(forms)
