"""The symbol table: what the names in a model stand for."""

from dataclasses import dataclass, field, replace

from lark import Token

from causaldsl.errors import Respelling, suggested_in
from causaldsl.ir.formulas import Value, has_labels
from causaldsl.ir.mechanisms import Intervention, Parameter
from causaldsl.ir.model import Group, Kind, Model
from causaldsl.ir.names import listing, print_name, read_name, shown
from causaldsl.language.text import Place, Text


@dataclass
class SymbolTable:
    """The names known so far.

    Attributes:
        text: The source, which collects the diagnostics.
        variables: The offset of each variable's first mention.
        declared: The variables that a role or a kind is declared for.
        is_closed: Whether there is an `observed` statement, so that every variable must be
            declared.
        roles: "observed", "latent" or "selection", where that is declared.
        kinds: The declared kinds, by variable.
        parameters: The params, by name.
        interventions: The named interventions.
        query_names: The names of queries.
        groups: The groups, by name.
        uses: The offsets of the words that were read as variables.
    """

    text: Text
    variables: dict[str, int] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    is_closed: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    interventions: dict[str, Intervention] = field(default_factory=dict)
    query_names: set[str] = field(default_factory=set)
    groups: dict[str, Group] = field(default_factory=dict)
    uses: set[int] = field(default_factory=set)
    _level_sets: dict[int, dict[Value, int]] = field(default_factory=dict)
    _labelled: dict[str | None, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, text: Text) -> "SymbolTable":
        """The names of a finished model, for reading a query about it."""
        graph = model.graph
        return cls(
            text,
            variables=dict.fromkeys(graph.nodes, 0),
            roles=dict.fromkeys(graph.latent, "latent")
            | dict.fromkeys(graph.selection, "selection"),
            kinds=dict(model.kind_of),
            parameters={parameter.name: parameter for parameter in model.parameters},
            interventions={policy.name: policy for policy in model.interventions},
            query_names=set(model.query_named),
            groups={group.name: group for group in model.groups},
        )

    def declare(self, word: Token) -> str:
        """The variable that a declaration names."""
        self.declared.add(read_name(word))
        return self.introduce(word)

    def introduce(self, word: Token) -> str:
        """The variable at a place where a new one may appear."""
        name, offset = read_name(word), word.start_pos or 0
        self.uses.add(offset)
        if name in self.parameters:
            self.text.error(word, f"{shown(name)} is a param, so it cannot be a variable too")
        elif name in self.groups:
            self._report_group(word)
        elif self.is_closed and name not in self.declared:
            hint = self.text.suggest(name, self.declared) or "add it to 'observed' or 'latent'"
            self.text.error(word, f"{shown(name)} is not declared", hint)
        if offset < self.variables.get(name, offset + 1):
            self.variables[name] = offset
            message = "the model has more than {} variables"
            self.text.check_limit("model_variables", len(self.variables), word, message)
        return name

    def extend(self, name: str, like: str) -> None:
        """Add another time of a series, with the role and kind that it has at the time `like`."""
        self.variables.setdefault(name, self.variables[like])
        if like in self.roles:
            self.roles[name] = self.roles[like]
        if like in self.kinds:
            self.kinds[name] = replace(self.kinds[like], variable=name)

    def existing(self, word: Token) -> str:
        """The variable at a place that can only refer to one."""
        name = read_name(word)
        if name in self.variables:
            self.uses.add(word.start_pos or 0)
            return name
        if name in self.parameters:
            self.text.error(word, f"{shown(name)} is a param, not a variable")
        elif name in self.groups:
            self._report_group(word)
        elif name in self.interventions:
            hint = "use it alone inside do(…)"
            self.text.error(word, f"{shown(name)} is an intervention, not a variable", hint)
        else:
            hint_or_none = self.text.suggest(name, self.variables)
            self.text.error(word, f"the model has no variable {shown(name)}", hint_or_none)
        return name

    def _report_group(self, word: Token) -> None:
        members = listing(sorted(self.groups[name := read_name(word)].members))
        message = f"{shown(name)} is a group, and one variable must stand here"
        self.text.error(word, message, f"its members are {members}")

    def measured(self, word: Token, user: str) -> str:
        """An existing variable that `user`, such as "a query", needs to be measured."""
        name = self.existing(word)
        if self.roles.get(name) == "latent":
            self.text.error(word, f"{shown(name)} is latent, so {user} cannot name it")
        return name

    def settable(self, word: Token, user: str) -> str:
        """An existing variable that an action may set."""
        name = self.measured(word, user)
        if self.roles.get(name) == "selection":
            self.text.error(word, f"{shown(name)} is a selection node, which cannot be set")
        return name

    def levels(self, variable: str | None) -> dict[Value, int]:
        """The declared levels with their positions; empty if there are none."""
        if variable is not None and self.roles.get(variable) == "selection":
            return {0: 0, 1: 1}
        if variable not in self.kinds:
            return {}
        levels = self.kinds[variable].levels
        # By identity, since one statement may give thousands of variables the same levels.
        if id(levels) not in self._level_sets:
            self._level_sets[id(levels)] = {level: rank for rank, level in enumerate(levels)}
        return self._level_sets[id(levels)]

    def has_labels(self, variable: str | None) -> bool:
        """Whether any of the variable's declared levels is not a number."""
        if variable not in self._labelled:
            self._labelled[variable] = has_labels(self.levels(variable))
        return self._labelled[variable]

    def check_level(self, variable: str, value: Value, place: Place) -> None:
        """Report a value that the variable's declared levels do not have."""
        levels = self.levels(variable)
        if levels and value not in levels:
            labels = [level for level in levels if isinstance(level, str)]
            near = isinstance(value, str) and suggested_in(self.text.suggest(value, labels))
            self.text.error(
                place,
                f"{shown(value)} is not a level of {shown(variable)}",
                f"its levels are {listing(levels)}",
                [Respelling(self.text.span(place), print_name(near))] if near else [],
            )
