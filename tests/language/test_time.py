import pytest

from causaldsl import ModelError, load, parse

WAVES = "time t in 1..3\n"


def test_waves_unroll_and_an_edge_from_before_the_first_is_dropped():
    model = parse(WAVES + "sex -> y[t]; a[t-1] -> y[t]")
    arrows = [("sex", f"y[{k}]") for k in (1, 2, 3)] + [("a[1]", "y[2]"), ("a[2]", "y[3]")]
    assert set(model.graph.edges) == {(a, "->", b) for a, b in arrows}


def test_a_range_or_a_star_in_a_query_stands_for_each_wave():
    model = parse(
        WAVES + "a[t] -> y[t]; query P(y[3] | do(a[*] = 1)); query P(y[3] | do(a[1..3] = 1))\n"
        "query P(y[3] | do(a[1] = 1, a[2] = 1, a[3] = 1))"
    )
    assert len({query.formula for query in model.queries}) == 1


def test_a_declaration_names_a_whole_series():
    model = parse(WAVES + "latent u; binary a; u[t] -> a[t]")
    assert model.graph.latent == {"u[1]", "u[2]", "u[3]"}
    assert {model.kind_of[f"a[{k}]"].scale for k in (1, 2, 3)} == {"binary"}


def test_an_event_is_a_cause_of_all_that_is_measured_at_the_next_wave():
    graph = parse(WAVES + "event y; a[t] -> y[t]").graph
    assert set(graph.children("y[1]")) == {"a[2]", "y[2]"}


def test_an_equation_for_one_wave_replaces_the_general_one_and_a_start_fills_the_first():
    text = parse(WAVES + "x[t] := 2*x[t-1]; x[0] := 5; x[3] := 7").to_scm()
    assert "x[1] := 2 * 5\nx[2] := 2 * x[1]\nx[3] := 7" in text


def test_a_process_holds_each_repeated_edge_once():
    model = parse("time t; x[t-3] -> y[t-1]; x[t-2] -> y[t]; y[t] -> x[t+1]")
    assert set(model.graph.edges) == {("x[t-2]", "->", "y[t]"), ("y[t-1]", "->", "x[t]")}


@pytest.mark.parametrize("name", ["visits", "warehouse"])
def test_a_printed_model_reads_back(name):
    model = load(f"examples/{name}.scm")
    assert parse(model.to_scm()) == model


def test_the_new_words_are_still_names():
    assert parse("time -> event -> repeated").graph.nodes == ("time", "event", "repeated")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x[t-1] -> y[t]", "an index needs the line time t"),
        ("time t; x[t] -> y[t-1]", "comes after"),
        ("time t; x[t] -> y[t]; y[t] -> x[t]", "cycle"),
        ("time t; x[t] -> y[t]; x -> z", "needs a time"),
        ("time t; x[t] -> sex", "never changes"),
        ("time t; x[3] -> y[t]", "counts time from t"),
        ("time t; event y; x[t] -> y[t]", "for a model with waves"),
        (WAVES + "x[4] -> y[t]", "the waves run from 1 to 3"),
        (WAVES + "x[t] := x[t-1] + 1", r"write x\[0\] := 0"),
        (WAVES + "x[t] -> y[t]; query P(y[t])", "t stands for no wave"),
        ("time t in 3..1", "last wave must come after"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ModelError, match=message):
        parse(text)
