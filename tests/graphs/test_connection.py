"""`separated` and the listed independences, against enumeration of paths."""

import random
from itertools import combinations, pairwise

import pytest
from support import graphs as truth

import causaldsl as cd


def cases(count):
    """A diagram, and each graph that stands for it."""
    rng = random.Random(4)
    for _ in range(count):
        hidden = rng.choice([(0, 0, 0), (0.15, 1, 0), (0.1, 1, 1)])
        diagram = truth.random_diagram(rng, 5 + sum(hidden[1:]), 0.45, *hidden)
        pag = cd.project(diagram, "pag")
        forms = [diagram, cd.project(diagram, "mag"), pag, truth.with_kind("pmg", pag)]
        if not any(hidden):
            forms += [cd.project(diagram, "cpdag"), truth.with_kind("pdag", diagram)]
        yield diagram, forms


def check_open(form, path, a, b, given):
    steps = truth.steps(path)
    assert (path.nodes[0], path.nodes[-1]) == (a, b)
    assert len(set(path.nodes)) == len(path.nodes)
    assert all((link, to) in form.around[node] for node, link, to in steps)
    colliders, others = truth.inner_nodes(steps)
    assert not others & given
    assert colliders <= truth.ancestors_of(form, given)
    for (left, came, node), (_, goes, right) in pairwise(steps):
        ends = truth.ENDS[came][1] + truth.ENDS[goes][0]
        if form.kind in ("cpdag", "pdag"):
            ends = "oo"[: 1 if came == "--" else 0] or ends[0], "o" if goes == "--" else ends[1]
        unshielded = all(other != right for _, other in form.around[left])
        assert node in colliders or "-" in ends or unshielded


def test_answers_are_true_and_reasons_are_open_paths_of_definite_status():
    for diagram, forms in cases(60):
        true = truth.separations(diagram)
        for form in forms:
            model = cd.Model(form)
            for a, b in combinations(sorted(diagram.observed), 2):
                for given in truth.subsets(set(diagram.observed) - {a, b}):
                    answer = cd.separated(model, a, b, given)
                    assert bool(answer) == ((a, b, given) in true)
                    if not answer:
                        check_open(form, answer.path, a, b, given | form.selection)


def test_one_minimal_separation_for_each_pair_that_has_one():
    for diagram, forms in cases(60):
        true = truth.separations(diagram)
        for form in forms:
            listed = cd.implications(form).independences
            assert [each[:2] for each in listed] == sorted({each[:2] for each in true})
            for a, b, given in listed:
                assert [z for z in truth.subsets(given) if (a, b, z) in true] == [given]


def test_sets_latents_and_selection():
    model = cd.parse("latent u; selection s; u -> a, b; c -> s <- d")
    assert cd.separated(model, ["a", "b"], {"c", "d"})
    assert cd.separated(model, "a", "b", "u")
    assert str(cd.separated(model, ["a", "c"], "d").path) == "c -> s <- d"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("smokin", "tar"), "did you mean 'smoking'"),
        (([], "tar"), "x needs at least one"),
        (("smoking", "tar", "tar"), "both y and given"),
        (("smoking", "s"), "selection node"),
        (("smoking", 3), "a name or a collection of names"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cd.UsageError, match=message):
        cd.separated(cd.parse("selection s; smoking -> tar -> s"), *arguments)


def test_a_list_that_was_cut_says_so():
    chain = cd.parse("a -> b -> c -> d")
    assert cd.implications(chain, limit=3).cut == ()
    assert "cut short after 2" in str(cd.implications(chain, limit=2))
    wide = cd.implications(cd.Graph("dag", [f"v{i}" for i in range(5000)], []))
    assert wide.cut == ("independences",)
