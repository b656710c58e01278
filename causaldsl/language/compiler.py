"""Text to IR. Statements are read kind by kind, so their order in the file cannot matter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from lark import Token, Tree

from causaldsl.graphs.graph import LOOP_KINDS
from causaldsl.ir.model import Model, Time
from causaldsl.ir.queries import Query
from causaldsl.language import (
    assumptions,
    declarations,
    groups,
    knowledge,
    missingness,
    structure,
    timed_models,
)
from causaldsl.language.covariances import check_covariances, read_covariances
from causaldsl.language.equations import EquationReader
from causaldsl.language.levels import check_levels
from causaldsl.language.parameters import declare_parameters, lowered
from causaldsl.language.parser import parts, query_syntax
from causaldsl.language.queries import read_queries, read_query
from causaldsl.language.query_checks import check_references
from causaldsl.language.scope import SymbolTable
from causaldsl.language.sources import read_domains, read_sources
from causaldsl.language.spelling import warn_of_near_duplicates
from causaldsl.language.tables import check_tables
from causaldsl.language.text import Text
from causaldsl.language.time import Unrolling, read_time
from causaldsl.limits import current_limits, limit_error


def check_size(size: int, name: str) -> None:
    """Refuse a model that is too large to read."""
    if size > (most := current_limits().model_bytes):
        message = f"{name} is larger than {most / 2**20:g} MB, the limit for a model"
        raise limit_error("model_bytes", message)


def parse_query(model: Model, content: str, name: str = "<query>") -> Query:
    """One query about the model, with or without the word `query` and a name."""
    check_size(len(content), name)
    text = Text(content, name)
    scope = SymbolTable.of(model, text)
    statement = query_syntax(text, has_time=model.time is not None)
    if model.time:
        statement = (unrolling := Unrolling.of(model, text)).query(statement)
        if model.is_process:
            timed_models.reach_back(scope, unrolling)
    groups.spell_out(statement, scope.groups)
    query = read_query(scope, model.graph, statement)
    check_references(text, model.query_named, [query])
    text.finish()
    return query


def compile_model(scope: SymbolTable, trees: Iterable[Tree[Token]]) -> Model:
    """The checked model of these statements, or a ModelError. It fills the empty `scope`."""
    text = scope.text
    statements: defaultdict[str, list[Tree[Token]]] = defaultdict(list)
    for statement in trees:
        statements[statement.data].append(statement)
    if not statements:
        text.warn(text.between(0, 0), "this model is empty")
    unrolling = None
    if time := read_time(text, statements):
        timed_models.check_statements(text, time, statements)
        unrolling = Unrolling(text, time)
        statements = defaultdict(list, unrolling.statements(statements))
    named = scope.groups = groups.read_groups(text, statements["group"])
    for word in statements.keys() - {"group"}:
        for statement in statements[word]:
            groups.spell_out(statement, named)
    chains = [*statements["edges"], *statements["forbid"], *statements["monotone"]]
    structure.check_edge_count(text, chains)
    _declare(scope, statements)
    if unrolling:
        timed_models.introduce_series(scope, unrolling)
    return lowered(text, _model(scope, statements, time))


def _declare(scope: SymbolTable, statements: Mapping[str, list[Tree[Token]]]) -> None:
    """Read the declarations, which every other statement may rely on."""
    declare_parameters(scope, statements["param"], statements["constraint"])
    for statement in statements["role"]:
        declarations.declare_roles(scope, statement)
    groups.declare_groups(scope, statements["group"])
    for statement in statements["kind"]:
        declarations.declare_kinds(scope, statement)
    for statement in statements["missing"]:
        scope.declare(parts(statement)[-1])
    for statement in statements["mechanism"]:
        scope.introduce(parts(statement)[0])


def _model(
    scope: SymbolTable, statements: Mapping[str, list[Tree[Token]]], time: Time | None
) -> Model:
    """Read and check the other statements, each kind after those that it refers to."""
    text = scope.text
    kind = structure.read_graph_kind(text, statements["graph"])
    if time and kind in LOOP_KINDS:
        hint = "with time, feedback takes a step, as in x[t-1] -> y[t] -> x[t]; remove this line"
        raise text.failure(statements["graph"][0], "a model with time has no loops", hint)
    for word in ("role", "mechanism", "covariance", "missing", "group"):
        for statement in statements[word]:
            structure.check_diagram_only(text, kind, statement)

    # These statements can introduce variables.
    missing = missingness.declare_missingness(scope, statements["missing"])
    selecting = missingness.observe_indicators(scope, missing)
    edges = structure.read_edges(scope, statements["edges"])
    if time and not time.waves:
        edges = timed_models.ending_now(scope, edges)
    tiers = knowledge.read_tiers(scope, statements["tiers"])
    forbidden = knowledge.read_forbidden(scope, statements["forbid"])
    covariances = read_covariances(scope, statements["covariance"])
    equations = EquationReader(scope, new=True)
    mechanisms = equations.mechanisms(statements["mechanism"])
    structure.add_implied_edges(text, edges, mechanisms, covariances)
    if time:
        timed_models.check_direction(text, time, edges)
    graph = structure.build_graph(scope, kind, edges, is_template=bool(time and not time.waves))

    # These only refer to them.
    appearances = declarations.read_appearances(scope, statements["show"])
    monotone = assumptions.read_monotone(scope, graph, statements["monotone"])
    assumptions.declare_interventions(scope, graph, statements["intervention"])
    interventions = tuple(scope.interventions.values())
    domains = read_domains(scope, statements["domain"])
    sources = read_sources(scope, graph, {each.name for each in domains}, statements["data"])
    sources = missingness.as_recorded(text, sources, missing, selecting)
    queries = read_queries(scope, graph, statements["query"])

    check_references(text, {q.name: q for q in queries if q.name is not None}, queries)
    check_tables(scope, mechanisms, [m for each in interventions for m in each.mechanisms])
    check_covariances(scope, graph, covariances, mechanisms)
    knowledge.check_forbidden(text, edges, forbidden)
    knowledge.check_tiers(text, graph, edges, tiers)
    check_levels(scope, graph, mechanisms)
    equations.warn_of_forgotten_parameters()
    warn_of_near_duplicates(scope)
    model = Model(
        graph,
        kinds=tuple(scope.kinds.values()),
        appearances=appearances,
        mechanisms=mechanisms,
        parameters=tuple(scope.parameters.values()),
        covariances=covariances,
        monotone=monotone,
        interventions=interventions,
        domains=domains,
        sources=sources,
        queries=tuple(queries),
        tiers=tiers,
        forbidden=forbidden,
        missing=missing,
    )
    if time and not text.error_count:
        model = timed_models.with_time(text, model, time)
    if scope.groups:
        model = groups.with_groups(scope, model, edges)
    return replace(model, warnings=text.finish())
