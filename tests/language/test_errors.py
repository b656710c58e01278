import re
from pathlib import Path
from random import Random

import pytest

from causaldsl import CausalDslWarning, ModelError, parse
from causaldsl.language.analysis import parse_model

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("bad/*.scm")), ids=lambda path: path.stem)
def test_a_bad_program_gets_the_message_beside_it(path):
    with pytest.raises(ModelError) as raised:
        parse(path.read_text(encoding="utf-8"), name=path.name)
    assert f"{raised.value}\n" == path.with_suffix(".txt").read_text(encoding="utf-8")


def mutants(count, seed=0):
    words = re.findall(r"\w+|[-<>:=]+|\s+|.", (HERE / "everything.scm").read_text(encoding="utf-8"))
    random = Random(seed)
    for _ in range(count):
        changed = list(words)
        index = random.randrange(len(words))
        alike = [word for word in words if word.isalnum() == words[index].isalnum()]
        changed[index] = random.choice(["", *alike])
        yield "".join(changed)


def model_or_errors(text):
    try:
        return parse_model(text, "mutant")
    except ModelError as error:
        return error.diagnostics


def test_a_damaged_file_gives_a_printable_model_or_a_located_error():
    for text in mutants(100):
        outcome = model_or_errors(text)
        if isinstance(outcome, tuple):
            assert all(each.line_text == text.split("\n")[each.span.line - 1] for each in outcome)
        else:
            assert parse_model(outcome.to_scm(), "printed") == outcome


@pytest.mark.parametrize("slip", ["Smoking", "smokng", "smokking", "smokimg", "smoikng"])
def test_a_slip_of_the_finger_draws_a_warning(slip):
    with pytest.warns(CausalDslWarning, match=f"2:1: warning: '{slip}' and 'smoking' differ"):
        parse(f"smoking -> tar\n{slip} -> cancer")


@pytest.mark.parametrize(
    "text",
    [
        "x1 -> x2 -> x12",
        "wave1_income -> wave2_income",
        "income -> income2",
        "dose_a -> dose_b",
        "height -> weight",
        "pka -> pkc",
        "binary x, X; x -> X",
        "y := f(x) + 2*x",
        "param b; x -> z; y := b*x",
    ],
)
def test_deliberate_names_draw_no_warning(text):
    assert parse(text).warnings == ()


def test_an_empty_file_draws_a_warning():
    with pytest.warns(CausalDslWarning, match="this model is empty"):
        parse("# nothing yet")


def test_a_name_only_in_a_known_mechanism_draws_a_warning():
    with pytest.warns(CausalDslWarning, match="write 'param b'"):
        model = parse("x ~ Normal(0, 1)\ny := b*x")
    assert model.graph.parents("y") == ["b", "x"]
