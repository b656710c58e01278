"""`analyse`: every fault is found, none is made up, and the rest is still a model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import EXAMPLES, run

import causaldsl as cd

GOOD = [
    "binary x",
    "z -> x",
    "w ~ table(x) {\n    0: 0.5, 0.5\n    1: 0.2, 0.8\n}",
    "y := (2*x\n    + Normal(0, 1))",
    "query P(y | do(x))",
]
BAD = [
    "a -> -> b",
    "a := exp(b",
    "a := b)",
    'a -> "b',
    "a -> $b",
    "a – b",
    "latnt u",
    "a := (b]",
    "a ~ table(b) {\n    0: 0.5 0.5\n    1: 1, 0\n}",
    "a ~ table(b) {\n    0: (0.5, 0.5\n    1: 1, 0\n}",
    "a ~ table(b) {\n    0: 0.5, 0.5\n    1: 1, 0",
    "a := foo(b, 1) +\n    2 3",
    "query P(nothing)",
    "graph tree",
]


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("place", range(len(GOOD) + 1))
def test_a_bad_statement_costs_only_itself(bad, place):
    found = cd.analyse("\n".join([*GOOD[:place], bad, *GOOD[place:]]))
    first = sum(each.count("\n") + 1 for each in GOOD[:place]) + 1
    assert [first <= e.span.line <= first + bad.count("\n") for e in found.errors] == [True]
    assert found.model == cd.parse("\n".join(GOOD))
    assert found.is_whole == bad.startswith("query")


def test_faults_of_every_stage_come_together(tmp_path):
    text = "x -> y; y -> -> z\nw := (1\nlatent u\nquery P(u)\nq -> r $\nquery P(yy | do(x))\n"
    assert [each.span.line for each in cd.analyse(text).errors] == [1, 2, 4, 5, 6]
    (file := tmp_path / "m.scm").write_text(text)
    assert run("check", file).stderr.count(": error: ") == 5


def test_errors_that_stop_the_unrolling_are_all_found():
    found = cd.analyse("time t in 1..3\nx[t] -> y[t]\nx[4] -> z\ny[9] -> w\nquery P(v)")
    assert [each.span.line for each in found.errors] == [3, 4, 5]
    assert len(found.model.graph.edges) == 3


def test_an_unfinished_line_does_not_take_the_next_with_it():
    found = cd.analyse("y := \nx := Normal(0, 1)")
    assert (len(found.errors), found.model.graph.nodes) == (1, ("x",))


@pytest.mark.parametrize(
    "text",
    [
        "a -> b c\nquery P(b | do(a))",
        "discrete a {low, high\na -> b; query P(b | a = low)",
        "param k = 1 2\ny := k*x; x -> y",
        "x -> y; y := foo(x)",
        "y := (x\nx -> z\nmonotone x -> y",
        "x -> z; intervention ban {\nx := (0\nz := 1\n}",
        "graph pagg\na o-> b",
        "a -> b; query one: P(b\nquery one + 1",
    ],
)
def test_what_only_follows_from_an_error_is_not_reported(text):
    assert len(cd.analyse(text).diagnostics) == 1


def test_a_table_of_numbers_is_given_up_on():
    found = cd.analyse("1,2\n" * 100_000)
    assert len(found.errors) == 51
    assert "too many errors" in found.errors[-1].message


def test_a_limit_is_a_diagnostic():
    found = cd.analyse("y := " + "(" * 10_000)
    assert (found.model, found.is_whole) == (None, False)
    assert "nested" in found.errors[0].message


def test_symbols_are_told_from_levels_functions_and_labels():
    found = cd.analyse(
        "discrete arm {drug, exp}; param k; exp -> drug\n"
        "drug := k*(arm == drug) + exp(exp)\n"
        'show exp as "drug"; group G {a, b}; G -> arm\n'
        "intervention none { arm := drug }\n"
        "query one: E[drug | do(none)]; query one / 2 using adjust = {a}"
    )
    places = {(s.kind, s.name): [(m.line, m.column) for m in s.mentions] for s in found.symbols}
    assert places == {
        ("variable", "arm"): [(1, 10), (2, 12), (3, 42), (4, 21)],
        ("variable", "drug"): [(1, 43), (2, 1), (5, 14)],
        ("variable", "exp"): [(1, 36), (2, 31), (3, 6)],
        ("variable", "a"): [(3, 30), (5, 62)],
        ("variable", "b"): [(3, 33)],
        ("param", "k"): [(1, 33), (2, 9)],
        ("group", "G"): [(3, 27), (3, 37)],
        ("intervention", "none"): [(4, 14), (5, 24)],
        ("query", "one"): [(5, 7), (5, 38)],
    }


TEXTS = [path.read_text("utf-8") for path in sorted(EXAMPLES.glob("*.scm"))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(TEXTS), st.data())
def test_whatever_is_typed_nothing_is_raised(text, data):
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        typed = data.draw(st.text('(){}[]";\n#->:=,t1é ', max_size=2))
        text = text[:start] + typed + text[start + data.draw(st.integers(0, 5)) :]
    found = cd.analyse(text)
    assert not cd.analyse(found.model.to_scm()).errors
    assert all(each.definition in each.mentions for each in found.symbols)


@pytest.mark.parametrize(
    "query", ["query P(y |\nlatent u\nu -> x, y\nquery P(y))", "query P(y) x <-> y"]
)
def test_a_query_that_swallows_other_statements_leaves_the_model_in_doubt(query):
    assert not cd.analyse(f"x -> y\n{query}").is_whole


def test_an_empty_set_may_end_a_query():
    assert cd.parse("x -> y; query P(y | do(x)) using adjust = {}").queries[0].options


def test_each_loop_is_reported():
    found = cd.analyse("a -> b -> a\nb -> c\nc -> d -> e -> c").errors
    assert [each.span.line for each in found] == [1, 3]
    assert found[1].message.endswith("c -> d -> e -> c")


@pytest.mark.parametrize("following", ["q := 3", "q ~ Normal(0, 1)", "q -> r", "q <-> r"])
def test_an_unfinished_line_is_named_where_the_next_one_fails(following):
    [found] = cd.analyse(f"w := 2*x +\n{following}").errors
    assert found.hint == "the line above ends with '+', so it runs on into this"


@pytest.mark.parametrize(
    "line",
    [
        "query P(z | do(k = {}))",
        'query P(z | k = "{}")',
        "z := k == {}",
        "intervention i {{ k := {} }}",
    ],
)
def test_a_misspelt_level_has_a_mend(line):
    opening, line = 'discrete k {low, "very high"}; k -> z\n', line.format("very_hihg")
    [[mend]] = [each.respellings for each in cd.analyse(opening + line).errors]
    mended = line[: mend.span.column - 1] + mend.text + line[mend.span.end - 1 :]
    assert '"very high"' in mended
    assert not cd.analyse(opening + mended).errors
