"""The diagram on which adjustment sets are tried."""

from dataclasses import replace
from typing import NamedTuple

from causaldsl.api.adjustment import is_adjustment_set, open_paths
from causaldsl.api.arguments import effect_of
from causaldsl.errors import CausalDslError, printable
from causaldsl.graphs.adjustment import AdjustmentFailure
from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.reach import Path
from causaldsl.ir.indices import shown_name
from causaldsl.ir.model import Appearance, Model
from causaldsl.language.printer import print_names, print_path
from causaldsl.reporting.drawing.diagram import diagram
from causaldsl.reporting.drawing.result import Drawing, NodeBox
from causaldsl.reporting.report import attempt

MOST_PATHS = 12


class Choice(NamedTuple):
    """What the reader has picked: an `effect` and a `path` by their places, and the covariates."""

    effect: int = 0
    covariates: Nodes = frozenset()
    path: int = 0


class Button(NamedTuple):
    """A node that can be clicked. That of a group stands for all its members."""

    names: list[str]
    label: str
    box: NodeBox
    is_pressed: bool


class View(NamedTuple):
    """What the board shows for a choice. Text in place of the drawing says why there is none."""

    choice: Choice
    drawing: Drawing | str
    buttons: list[Button]
    effects: list[str]
    verdict: str = ""
    is_valid: bool = False
    paths: tuple[str, ...] = ()
    has_more_paths: bool = False


class Board:
    """One model's diagram, whose nodes keep their places whatever is picked out."""

    def __init__(self, model: Model) -> None:
        self._model = self._pinned = model
        effects = {effect_of(model, query): query for query in reversed(model.queries)}
        self._effects = [(pair, query) for pair, query in reversed(effects.items()) if pair]
        plain = attempt(lambda: diagram(model, key=False))
        if isinstance(plain, Drawing) and not (model.time or model.groups or model.domains):
            symbols = {look.variable: look.symbol for look in model.appearances}
            looks = (Appearance(v, symbols.get(v), at) for v, at in plain.positions.items())
            self._pinned = replace(model, appearances=tuple(looks))

    def view(self, choice: Choice) -> View:
        """The verdict on the covariates. Those that the model no longer offers are let go."""
        if not self._effects:
            return View(Choice(), attempt(lambda: diagram(self._pinned)), [], [])
        place = choice.effect if 0 <= choice.effect < len(self._effects) else 0
        (x, y), query = self._effects[place]
        plain = attempt(lambda: diagram(self._pinned, query=query))
        offered = self._offered(plain) - x - y
        choice = Choice(place, choice.covariates & offered, choice.path)
        titles = [f"{print_names(a)} on {print_names(b)}" for (a, b), _ in self._effects]
        try:
            test = is_adjustment_set(self._model, x, y, choice.covariates)
            paths = open_paths(self._model, x, y, choice.covariates, MOST_PATHS + 1)
        except CausalDslError as error:
            buttons = _buttons(plain, offered, choice.covariates)
            return View(choice, plain, buttons, titles, f"No verdict: {error}.")
        verdict = test.render("text").strip()
        is_listed = test.failure is not None and test.failure.cause == "open path"
        if paths and is_listed and not 0 <= choice.path < len(paths):
            choice = choice._replace(path=0)
        if 0 <= choice.path < len(paths):
            test = replace(test, failure=AdjustmentFailure("open path", paths[choice.path]))
        drawing = attempt(lambda: diagram(self._pinned, query=query, highlight=test))
        drawing = plain if isinstance(drawing, str) else drawing
        return View(
            choice,
            drawing,
            _buttons(drawing, offered, choice.covariates),
            titles,
            verdict,
            test.failure is None,
            tuple(map(_written, paths[:MOST_PATHS])),
            len(paths) > MOST_PATHS,
        )

    def _offered(self, drawing: Drawing | str) -> Nodes:
        graph = self._model.graph
        drawn = drawing.positions if isinstance(drawing, Drawing) else ()
        return frozenset(drawn) - graph.latent - graph.selection


def _written(path: Path) -> str:
    return printable(print_path(path))


def _buttons(drawing: Drawing | str, offered: Nodes, chosen: Nodes) -> list[Button]:
    in_box: dict[NodeBox, list[str]] = {}
    for name, box in drawing.boxes.items() if isinstance(drawing, Drawing) else ():
        if name in offered:
            in_box.setdefault(box, []).append(name)
    return [
        Button(names, ", ".join(map(shown_name, names)), box, chosen.issuperset(names))
        for box, names in in_box.items()
    ]
