"""One simulated study for each shape of estimand: its graph, its equations and its query."""

from functools import cache
from typing import NamedTuple

import causaldsl as cd

EFFECT = "E[y | do(x = 1)] - E[y | do(x = 0)]"
SHIFT = "intervention shift { x := x + 0.3 }"


class Study(NamedTuple):
    graph: str
    equations: str
    query: str = EFFECT

    def estimate(self, draw, rows, **options):
        data = cd.simulate(cd.parse(self.equations), rows, seed=draw)
        return cd.estimate(cd.parse(self.graph), data, self.query, **options)


@cache
def truth(study):
    return cd.compute(cd.parse(study.equations), study.query, draws=1_000_000).value


STUDIES = {
    "adjustment": Study(
        "z -> x, y; x -> y",
        "z ~ Normal(0, 1); x ~ Bernoulli(logistic(0.6*z)); y := 2*x + z + Normal(0, 1)",
    ),
    "adjustment, binary": Study(
        "z -> x, y; x -> y",
        "z ~ Bernoulli(0.4); x ~ Bernoulli(0.3 + 0.4*z); y ~ Bernoulli(0.2 + 0.3*x + 0.3*z)",
    ),
    "adjustment, dose": Study(
        "z -> x, y; x -> y",
        "z ~ Normal(0, 1); x := 0.5 + 0.4*z + Normal(0, 1); y := 2*x + z + Normal(0, 1)",
    ),
    "on the treated": Study(
        "z -> x, y; x -> y",
        "z ~ Normal(0, 1); x ~ Bernoulli(logistic(0.6*z)); y := x*(1 + z) + z + Normal(0, 1)",
        "E[y[x = 1] - y[x = 0] | x = 1]",
    ),
    "front-door": Study(
        "x -> m -> y; x <-> y",
        "latent u; u ~ Normal(0, 1); x ~ Bernoulli(logistic(u)); m := 0.7*x + Normal(0, 1)\n"
        "y := 2*m + u + Normal(0, 1)",
    ),
    "front-door, binary": Study(
        "x -> m -> y; x <-> y",
        "latent u; u ~ Bernoulli(0.5); x ~ Bernoulli(0.3 + 0.4*u); m ~ Bernoulli(0.2 + 0.6*x)\n"
        "y ~ Bernoulli(0.1 + 0.5*m + 0.3*u)",
    ),
    "mediation": Study(
        "x -> m -> y; x -> y",
        "x ~ Bernoulli(0.5); m := 0.7*x + Normal(0, 1); y := x + m + x*m + Normal(0, 1)",
        "E[y[x = 1, m = m[x = 0]] - y[x = 0]]",
    ),
    "sequential": Study(
        "a -> k -> b -> y; a, k -> y; k <-> y",
        "latent u; u ~ Normal(0, 1); a ~ Bernoulli(0.5); k := a + u + Normal(0, 1)\n"
        "b ~ Bernoulli(logistic(0.4*k)); y := a + b + k + u + Normal(0, 1)",
        "E[y | do(a = 1, b = 1)] - E[y | do(a = 0, b = 0)]",
    ),
    "napkin": Study(
        "w -> z -> x -> y; w <-> x; w <-> y",
        "latent u, v; u ~ Normal(0, 1); v ~ Normal(0, 1); w := 0.7*u + 0.7*v + Normal(0, 1)\n"
        "z := 0.3*w + Normal(0, 1); x := 0.5*z + u + Normal(0, 1); y := x + v + Normal(0, 1)",
    ),
    "shift": Study(
        f"z -> x, y; x -> y; {SHIFT}",
        f"z ~ Normal(0, 1); x := 0.4*z + Normal(0, 1); y := 2*x + z + Normal(0, 1); {SHIFT}",
        "E[y | do(shift)]",
    ),
}
