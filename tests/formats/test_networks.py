"""BIF, Hugin NET and XMLBIF. `test_peers` asks bnlearn and pgmpy."""

from pathlib import Path

import pytest

from causaldsl import LimitError, ModelError, UsageError, convert, parse
from causaldsl.formats.exchange import read_as

SAMPLES = Path(__file__).with_name("samples")
NET, XML = ((SAMPLES / name).read_text() for name in ("soil.net", "soil.xmlbif"))


def read(text, style):
    return read_as(style, text, "file")


def test_bif_names_may_hold_spaces():
    model = read(
        """variable blood sugar { type discrete [ 2 ] { very low, quite  high }; }
        variable dose { type discrete [ 3 ] = { "1 mg" 2|3 [4] }; }
        probability ( blood sugar ) { table 0.4, 0.6 }
        probability ( dose | blood sugar ) { (quite  high) 0 0 1; (very low) .5, .5, 0; }""",
        "bif",
    )
    assert model == parse(
        """binary "blood sugar" {"very low", "quite  high"}; discrete dose {"1 mg", "2|3", "[4]"}
        "blood sugar" ~ table() { 0.4, 0.6 }
        dose ~ table("blood sugar") { "very low": 0.5, 0.5, 0; "quite  high": 0, 0, 1 }"""
    )


def one_variable(states, count=2, more=""):
    variable = f"variable a {{ type discrete [{count}] {{ {states} }}; {more} }}"
    return read(f"{variable} probability (a) {{ table {'0 ' * (count - 1)} 1; }}", "bif")


def test_bif_states_are_never_split_to_fit_their_count():
    with pytest.raises(ModelError, match="lists 2 states, not 3"):
        one_variable("very low, high", 3)


def test_states_that_are_one_number_stay_apart():
    assert one_variable("1, 1.0").kinds[0].levels == ("1", "1.0")


def test_evidence_does_not_make_a_variable_latent():
    assert not one_variable("no, yes", more='property "observed no";').graph.latent
    assert one_variable("no, yes", more="property observed = no;").graph.latent == {"a"}


@pytest.mark.parametrize("style", ["bif", "hugin", "xmlbif"])
def test_tables_roles_positions_and_the_query_come_back(style):
    extras = "latent rain; query P(soil | do(hose))"
    text = read(NET, "hugin").to_scm().replace("observed rain,", "observed")
    model = parse(f"{text}\n{extras}")
    assert parse(convert(model, style), format=style) == model


@pytest.mark.parametrize(("style", "state"), [("bif", "a,b"), ("hugin", "5%"), ("xmlbif", " a")])
def test_a_state_that_cannot_be_spelt_is_refused(style, state):
    with pytest.raises(UsageError, match="cannot spell"):
        convert(parse(f'binary a {{"{state}", c}}; a ~ table() {{ 0.5, 0.5 }}'), style)


def test_a_hugin_class_is_a_network():
    nodes = NET[NET.index("discrete node") :]
    assert read(f"class garden {{ inputs = (); {nodes} }}", "hugin") == read(NET, "hugin")


@pytest.mark.parametrize(
    ("attributes", "levels"),
    [
        ('states = ("" ""); subtype = boolean;', ("false", "true")),
        ("subtype = interval; state_values = (0 2.5 infinity);", ("0 - 2.5", "2.5 - infinity")),
        ('states = ("few" "many"); subtype = number; state_values = (1E-5 10.0);', (1e-5, 10)),
        (r'states = (low "a \"b\" 5%");', ("low", 'a "b" 5%')),
    ],
)
def test_hugin_states_follow_their_subtype(attributes, levels):
    model = read(f"net {{}} node a {{ {attributes} }} potential (a) {{}}", "hugin")
    assert (model.kinds[0].levels, model.mechanisms) == (levels, ())


@pytest.mark.parametrize(
    ("style", "old", "new", "line", "message"),
    [
        ("hugin", "discrete node", "continuous node", 8, "not continuous ones"),
        ("hugin", "discrete node", "decision", 8, "not decision ones"),
        ("hugin", "node hose", "instance pump : Pump (a = b) {}\nnode hose", 15, "instance nodes"),
        ("hugin", "(rain) {", "(rain) { model_data = (Distribution(1, 1));", 27, "expressions"),
        ("hugin", "(rain) { data", "(rain) { Data", 27, "lower case"),
        ("hugin", "(soil | rain", "(soil rain |", 30, "chain graph"),
        ("hugin", "( 1 0 0 )", "( 1 0 )", 32, "12 probabilities"),
        ("hugin", "( 1 0 0 )", "( 1 1 0 )", 32, "sum"),
        ("hugin", "potential (hose |)", "potential (rain)", 28, "already has a table"),
        ("hugin", "potential (hose |)", "%", 15, "'hose' has no potential"),
        ("xmlbif", '0.3">', '0.2">', 6, "only version 0.3"),
        ("xmlbif", "<VARIABLE>", '<VARIABLE TYPE="decision">', 15, "only chance"),
        ("xmlbif", "<FOR>hose</FOR>", "<FOR>hose</FOR><DEFAULT/>", 23, "DEFAULT is not imported"),
        ("xmlbif", "<GIVEN>hose", "<GIVEN>house", 24, "no variable 'house'"),
        ("xmlbif", "</OUTCOME>\n  <OUTCOME>no", "\n  <OUTCOME>no", 14, "mismatched tag"),
        ("xmlbif", "]>", '<!ENTITY more SYSTEM "more.xml">]>', 5, "entities"),
        ("xmlbif", "</NETWORK>", "</NETWORK><NETWORK/>", 6, "one NETWORK"),
    ],
)
def test_what_a_model_cannot_keep_is_refused_at_its_line(style, old, new, line, message):
    text = {"hugin": NET, "xmlbif": XML}[style]
    with pytest.raises(ModelError, match=message) as raised:
        read(text.replace(old, new), style)
    assert [each.span.line for each in raised.value.diagnostics] == [line]


def test_a_default_row_cannot_stand_for_tables_past_the_limit():
    names = [f"p{i}" for i in range(21)]
    variables = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in names)
    with pytest.raises(LimitError, match="entries"):
        read(f"{variables} probability ({' '.join(names)}) {{ default .5 .5; }}", "bif")
