"""What `identify` and `verify` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from causaldsl.display import Displayable, Level, OutputFormat
from causaldsl.graphs.missingness import is_missing_at_random
from causaldsl.identification.certificates.hedge import Hedge
from causaldsl.identification.certificates.thicket import Thicket
from causaldsl.identification.checkers.cross_world import cross_world_pairs
from causaldsl.identification.estimands.derivation import DerivationStep, Proof
from causaldsl.identification.estimands.expressions import CounterfactualProbability
from causaldsl.identification.estimands.json_form import FORMAT_VERSION, JsonWriter, checksums
from causaldsl.identification.solvers.answer import SolverResult, solve_query
from causaldsl.ir.groups import arranged_for
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.language.printer import print_query
from causaldsl.lazy import resolve
from causaldsl.limits import current_limits

if TYPE_CHECKING:
    import pandas as pd

    from causaldsl.identification.bounds.result import Bounding, Bounds
    from causaldsl.identification.certificates.counterexample import Counterexample
    from causaldsl.identification.certificates.witness import Witness
    from causaldsl.identification.equations.findings import Finding
    from causaldsl.identification.refusals.remedies import Remedies


Certificate: TypeAlias = "Hedge | Counterexample | Witness | Thicket"
Status: TypeAlias = Literal["identified", "not identifiable", "undecided"]


@dataclass(frozen=True, repr=False)
class Identification(SolverResult, Displayable):
    """The verdict on one query, with its checked proof or the reason why there is none.

    The attributes from `certificate` on are worked out when they are first read.

    Attributes
    ----------
    model, asked
        The model, and the query in its parsed form.
    name, text
        The query's name, if it has one, and its text.
    status, identified
        "identified", "not identifiable" or "undecided", and whether it is the first.
    query
        The expression at which the derivation starts; None for a query that no solver takes.
    restated
        An equal query that is identified term by term, where the one that was asked is not.
    estimand
        The formula over the declared data, as a sympy expression.
    proof, derivation
        The whole proof with its lemmas, and the steps from the query to the estimand.
    method, through
        The kind of formula, such as "adjustment" or "front-door", and its covariates or mediators.
    any_value
        The variables that the estimand names although every value gives the same answer.
    cross_world
        The pairs of events that are taken as independent although no one experiment shows both.
    hedge, obstacle, reason
        The hedge at which the ID algorithm stopped, any other obstacle, and that as it is printed.
    certificate
        The checked proof of "not identifiable": a hedge, a counterexample, a witness or a thicket.
    witness, counterexample
        Two models that agree on the data and differ on the query, as tables or as parities.
    remedies
        What to measure, randomise or rule out so that the query becomes identified.
    bounds
        Formulas below and above a query that is not identified.
    with_assumptions
        What equations, `monotone` or the symmetry of an odds ratio give, whatever the status.
    """

    @property
    def name(self) -> str | None:
        """The query's name, if it has one."""
        return self.asked.name

    @property
    def status(self) -> Status:
        """The verdict. It is "not identifiable" only with a checked certificate."""
        if self.identified:
            return "identified"
        return "not identifiable" if self.certificate else "undecided"

    @property
    def reason(self) -> str | None:
        """Why there is no estimand, where the hedge does not say it all."""
        if self.status != "undecided":
            # Without an expression the obstacle is a limit of the solver, and not the cause.
            return None if self.query is None else self.obstacle
        obstacle = self.obstacle or "a term that it needs is not identifiable"
        return f"{obstacle}; but no two models were found that differ on the query itself"

    @property
    def derivation(self) -> tuple[DerivationStep, ...]:
        """The steps from the query to the estimand."""
        return self.proof.main.steps if self.proof else ()

    @property
    def any_value(self) -> tuple[str, ...]:
        """The variables that the estimand names although every value gives the same answer."""
        return self.proof.any_value if self.proof else ()

    @property
    def cross_world(
        self,
    ) -> tuple[tuple[CounterfactualProbability, CounterfactualProbability], ...]:
        """The events taken as independent although no one experiment can show both."""
        return cross_world_pairs(self.model.graph, self.proof) if self.proof else ()

    # The searches below are imported on use: most queries need none, and some load numpy.

    @cached_property
    def certificate(self) -> "Certificate | None":
        """A checked proof that the query is not identifiable: the cheapest that is found."""
        if self.identified:
            return None
        from causaldsl.identification.refusals.certificates import find_thicket, refuting_hedge

        if hedge := refuting_hedge(self):
            return hedge
        if self.counterexample and self.counterexample.keeps_levels:
            return self.counterexample
        return self.witness or find_thicket(self.model, self.asked.formula)

    @cached_property
    def witness(self) -> "Witness | None":
        """Two checked models, with explicit noise, that share the data and differ on the query."""
        if self.identified:
            return None
        if not self.model.graph.is_diagram:
            from causaldsl.identification.refusals.classes import find_class_witness

            return find_class_witness(self)
        from causaldsl.identification.refusals.certificates import find_witness

        return find_witness(self.model, self.asked.formula, self.counterexample)

    @cached_property
    def counterexample(self) -> "Counterexample | None":
        """Two such models for one term, as parities of bits, checked exactly at any size."""
        from causaldsl.identification.refusals.parity_models import find_counterexample

        return None if self.model.loops else find_counterexample(self)

    @property
    def two_models(self) -> "Counterexample | Witness | None":
        """The pair to show: a counterexample on the declared levels, else a witness, else any."""
        parities = self.counterexample
        return parities if parities and parities.keeps_levels else self.witness or parities

    @cached_property
    def remedies(self) -> "Remedies | None":
        """The least to measure, randomise or rule out, for a query that is not identified."""
        from causaldsl.identification.refusals.remedies import find_remedies

        return None if self.model.loops else find_remedies(self)

    @cached_property
    def bounding(self) -> "Bounding":
        """The bounds, with the declarations of levels that would give some or tighten them."""
        from causaldsl.identification.bounds.result import Bounding, find_bounds

        return Bounding() if self.identified else find_bounds(self.model, self.asked.formula)

    @property
    def bounds(self) -> "Bounds | None":
        """Formulas below and above a query that is not identified, where some are known."""
        return None if self.identified else self.bounding.bounds

    @cached_property
    def with_assumptions(self) -> "tuple[Finding, ...]":
        """What equations, `monotone` or an odds ratio's symmetry give, whatever the status."""
        model = self.model
        selected = not self.identified and any(source.given for source in model.data)
        applies = model.graph.is_diagram and (model.mechanisms or model.monotone or selected)
        if not applies:
            return ()
        from causaldsl.identification.equations.methods import findings

        found = findings(model, self.asked.formula, identified=self.identified)
        if not model.missing or is_missing_at_random(model.graph, model.indicator_of):
            return found
        # Then the data need not show the covariances of the true values.
        return tuple(each for each in found if each.method != "covariances")

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data, which `verify` can replay."""
        writer = JsonWriter(self.model)
        data: dict[str, object] = {
            "format": FORMAT_VERSION,
            "name": self.name,
            "text": self.text,
            "status": self.status,
            "with_assumptions": [each.to_dict(writer) for each in self.with_assumptions],
            "query": None if self.query is None else writer.expression(self.query),
        }
        if self.model.time and self.model.time.depth is not None:
            data["window"] = self.model.time.depth
        if self.restated is not None:
            data["restated"] = print_query(Query(self.restated))
        data |= self._proof_data(self.proof, writer) if self.proof else self._refusal_data(writer)
        return data | {"checksums": checksums(data)}

    def _proof_data(self, proof: Proof, writer: JsonWriter) -> dict[str, object]:
        # Anyone can evaluate a plain tree, so JSON has one wherever it is not too large.
        is_short = proof.terms <= current_limits().estimand_terms
        if proof.lemmas and is_short and not self.model.loops:
            proof = solve_query(self.model, self.asked, share=False).proof or proof
        return {
            "method": self.method,
            "through": sorted(self.through),
            "any_value": list(proof.any_value),
            **writer.proof(proof),
            "cross_world": [[str(a), str(b)] for a, b in self.cross_world],
        }

    def _refusal_data(self, writer: JsonWriter) -> dict[str, object]:
        from causaldsl.identification.certificates.counterexample import counterexample_data

        data: dict[str, object] = {}
        if self.hedge:
            data["hedge"] = self.hedge.to_dict()
        if self.reason:
            data["reason"] = self.reason
        data |= self.bounding.to_dict(writer) | counterexample_data(self.counterexample)
        data["witness"] = self.witness.to_dict() if self.witness else None
        if isinstance(self.certificate, Thicket):
            data["thicket"] = self.certificate.to_dict()
        data["remedies"] = self.remedies.to_dict() if self.remedies else None
        return data

    def __repr__(self) -> str:
        return f"<Identification of {self.text}: {self.status}>"

    def render(self, style: OutputFormat, level: Level = "all") -> str:
        """This result as "text", "latex", "markdown", "typst", "html" or "json".

        `level` is how much of the derivation shows: "result" (none), "rules" (the steps that use
        the graph) or "all". JSON always has every step.
        """
        return str(resolve("reporting.formulas:print_identification")(self, style, level))

    def _repr_markdown_(self) -> str:
        return self.render("markdown")


def answer(model: Model, query: Query) -> Identification:
    """The verdict on one query. An estimand is returned only with a checked proof.

    A class with one member is taken as that diagram. With groups, the verdict holds for every
    arrangement inside them.
    """
    diagram = arranged_for(model.as_diagram(), query.formula)
    return Identification(**vars(solve_query(diagram, query)))


@dataclass(frozen=True)
class Verification(Displayable):
    """Saved results that hold for a model.

    Attributes
    ----------
    checked
        For each result, the text of its query and a sentence on what was checked.
    """

    checked: tuple[tuple[str, str], ...]

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        return {"valid": True, "checked": [{"text": q, "detail": d} for q, d in self.checked]}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each result, with the columns `text` and `detail`."""
        import pandas as pd

        return pd.DataFrame(list(self.checked), columns=["text", "detail"])
