"""What every notation for estimands shares: the order of things, and where brackets go."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from sympy.printing.printer import Printer

from causaldsl.identification.expressions import (
    Counterfactual,
    Expectation,
    Named,
    Operation,
    Probability,
    Product,
    Ratio,
    Summation,
    Weight,
)
from causaldsl.identification.means import is_event
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Events, Fixed, Potential, Setting, Slot, Slots, Term
from causaldsl.ir.formulas import Call, Coefficient, Constant, Formula, Value, Variable
from causaldsl.ir.model import Model


def shown_symbols(model: Model) -> dict[str, str]:
    """The symbols that `show … as` gives."""
    return {each.variable: each.symbol for each in model.appearances if each.symbol}


class FormulaPrinter(Printer, ABC):  # type: ignore[misc]
    """A sympy printer of estimands. A notation fills in the templates and the abstract methods."""

    printmethod = "_print_in_notation"
    templates: ClassVar[Mapping[str, str]]
    fractions_stack: ClassVar[bool]
    """Whether a fraction's bar sets its two parts off, so that they need no brackets."""

    def __init__(self, symbols: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.symbols = symbols or {}

    @abstractmethod
    def symbol(self, variable: str, primes: int = 0) -> str:
        """A variable's symbol."""

    @abstractmethod
    def value(self, value: Value) -> str:
        """A number or the label of a level."""

    @abstractmethod
    def label(self, name: str) -> str:
        """The name of a domain or of an intervention."""

    @abstractmethod
    def formula(self, formula: Formula, at: Slots) -> str:
        """A formula of the model's language, with its variables at these settings."""

    def fill(self, template: str, *parts: object) -> str:
        """One of the notation's templates, with its places filled."""
        return self.templates[template].format(*parts)

    def slot(self, slot: Slot) -> str:
        """`x`, `x′` or `x = 1`."""
        variable, at = slot
        if isinstance(at, Fixed):
            return self.fill("equals", self.symbol(variable), self.value(at.value))
        return self.symbol(variable, at)

    def operand(self, variable: str, at: Slots) -> str:
        """A variable within a formula: its symbol, or the value that it is fixed at."""
        setting = dict(at).get(variable, 0)
        if isinstance(setting, Fixed):
            return self.fill("round", self.slot((variable, setting)))
        return self.symbol(variable, setting)

    def listing(self, items: Sequence[str]) -> str:
        """Items with commas between."""
        return self.templates["comma"].join(items)

    def _print_Probability(self, node: Probability) -> str:  # noqa: N802
        return self._term("probability", [*map(self.slot, node.term.outcomes)], node.term)

    def _print_Expectation(self, node: Expectation) -> str:  # noqa: N802
        rest = [self.slot(slot) for slot in node.term.outcomes if slot not in node.averaged]
        at = tuple(slot for slot in node.weight.own_slots if not isinstance(slot[1], Fixed))
        head = [self.formula(node.formula, at), *rest]
        return self._term("probability" if is_event(node.formula) else "mean", head, node.term)

    def _print_Counterfactual(self, node: Counterfactual) -> str:  # noqa: N802
        events, evidence = map(self.events, node.sides)
        return self.fill(
            "probability", self.fill("given", events, evidence) if evidence else events, ""
        )

    def events(self, events: Events) -> str:
        """`y[x = 1] = 0, x`."""
        return self.listing([self._event(*event) for event in events])

    def _event(self, potential: Potential, at: Setting) -> str:
        if not potential.under:
            return self.slot((potential.variable, at))
        if at == 0:
            return self._potential(potential)
        value = (
            self.value(at.value) if isinstance(at, Fixed) else self.symbol(potential.variable, at)
        )
        return self.fill("equals", self._potential(potential), value)

    def _potential(self, potential: Potential) -> str:
        actions = [
            self.fill("equals", self.symbol(name), self._potential(at))
            if isinstance(at, Potential)
            else self.slot((name, at))
            for name, at in potential.under
        ]
        name = self.symbol(potential.variable)
        return self.fill("under", name, self.listing(actions)) if actions else name

    def _print_Weight(self, node: Weight) -> str:  # noqa: N802
        text = self.formula(node.formula, node.own_slots)
        if is_event(node.formula):
            return self.fill("indicator", text)
        plain = isinstance(node.formula, Variable | Constant | Coefficient | Call)
        return text if plain and not text.startswith("-") else self.fill("round", text)

    def _print_Named(self, node: Named) -> str:  # noqa: N802
        return self.fill("lemma", node.number, self.listing([*map(self.slot, node.term.slots)]))

    def _print_Summation(self, node: Summation) -> str:  # noqa: N802
        body = node.parts[0]
        text = self._factor(body, last=True) if isinstance(body, Ratio) else self._print(body)
        symbols = [(self.symbol(i.variable, i.primes), i.continuous) for i in node.indexes]
        for symbol in (symbol for symbol, continuous in symbols if continuous):
            text = self.fill("integral" if len(symbol) == 1 else "wide integral", text, symbol)
        summed = [symbol for symbol, continuous in symbols if not continuous]
        template = "sum" if len(summed) == 1 else "sums"
        return self.fill(template, self.listing(summed), text) if summed else str(text)

    def _print_Product(self, node: Product) -> str:  # noqa: N802
        last = len(node.parts) - 1
        factors = [self._factor(part, last=i == last) for i, part in enumerate(node.parts)]
        signs = ["dot" if isinstance(part, Weight) else "times" for part in node.parts[1:]]
        rest = (self.templates[sign] + text for sign, text in zip(signs, factors[1:], strict=True))
        return factors[0] + "".join(rest) if factors else self.value(1)

    def _print_Ratio(self, node: Ratio) -> str:  # noqa: N802
        write = self._print if self.fractions_stack else self._enclosed
        return self.fill("ratio", *map(write, node.parts))

    def _print_Operation(self, node: Operation) -> str:  # noqa: N802
        first, *others = node.parts
        if node.operator == "-":
            return self.fill("minus", "", self._addend(first)).strip()
        if node.operator == "^":
            exponent = (self._print if self.fractions_stack else self._enclosed)(others[0])
            return self.fill("power", self._enclosed(first), exponent)
        if node.operator != "+":
            return self.fill("call", node.operator, self.listing([*map(self._print, node.parts)]))
        text = str(self._print(first))
        for part in others:
            negated = isinstance(part, Operation) and part.operator == "-"
            addend = self._addend(part.parts[0] if negated else part)
            text = self.fill("minus" if negated else "plus", text, addend)
        return text

    def _term(self, template: str, head: Sequence[str], term: Term) -> str:
        behind = [*map(self.slot, term.given)]
        if actions := [*map(self.slot, term.do), *map(self.label, term.policies)]:
            behind.append(self.fill("do", self.listing(actions)))
        inside = self.listing(head)
        if behind:
            inside = self.fill("given", inside, self.listing(behind))
        domain = "" if term.domain is None else self.fill("domain", self.label(term.domain))
        return self.fill(template, inside, domain)

    def _addend(self, node: Expression) -> str:
        return self._enclosed(node) if _is_signed(node) else str(self._print(node))

    def _factor(self, node: Expression, *, last: bool) -> str:
        runs_on = isinstance(node, Summation | Product) and not last
        inline_ratio = isinstance(node, Ratio) and not self.fractions_stack
        if _is_signed(node) or inline_ratio or (runs_on and _ends_in_sum(node)):
            return self._enclosed(node)
        return str(self._print(node))

    def _enclosed(self, node: Expression) -> str:
        is_call = isinstance(node, Operation) and node.operator.isalpha()
        text = str(self._print(node))
        return self.fill("square", text) if node.parts and not is_call else text


def _is_signed(node: Expression) -> bool:
    return isinstance(node, Operation) and node.operator in ("+", "-")


def _ends_in_sum(node: Expression) -> bool:
    while isinstance(node, Product) and node.parts:
        node = node.parts[-1]
    return isinstance(node, Summation)
