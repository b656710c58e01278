"""The symbols of a formula, and what each stands for."""

from typing import Literal, NamedTuple, TypeAlias

from sympy import Dummy, Symbol

from causaldsl.language.names import print_name

Kind: TypeAlias = Literal[
    "param", "value", "coef", "intercept", "noise_var", "effect", "mean", "cov"
]


class Noise(Dummy):  # type: ignore[misc]
    """Something random."""


class Label(Symbol):  # type: ignore[misc]
    """The label of a level. Unlike other symbols, two of them are known to differ."""


class Meaning(NamedTuple):
    """A `param`, a variable's value, a part of a linear equation, or a moment of the data.

    `coef` and `effect` name the cause first. A `cov` is partial: `given` is regressed out.
    """

    kind: Kind
    names: tuple[str, ...]
    given: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = (" -> " if self.kind in ("coef", "effect") else ", ").join(
            map(print_name, self.names)
        )
        if self.kind in ("param", "value"):
            return names
        given = " | " + ", ".join(map(print_name, self.given)) if self.given else ""
        return f"{self.kind}({names}{given})"


class Legend(dict[Symbol, Meaning]):
    """Makes plain sympy symbols, and remembers their meanings."""

    def symbol(self, kind: Kind, *names: str, given: tuple[str, ...] = ()) -> Symbol:
        """The symbol with this meaning. Odd names are quoted, so no two meanings share one."""
        meaning = Meaning(kind, tuple(sorted(names)) if kind == "cov" else names, given)
        symbol = Symbol(str(meaning))
        self[symbol] = meaning
        return symbol
