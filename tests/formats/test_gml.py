"""GML and graph objects, against networkx."""

import re
from random import Random

import networkx as nx
import pytest

from causaldsl import ModelError, from_networkx, parse
from causaldsl.api.models import load_bytes
from causaldsl.formats.exchange import read_as

LABELS = ['"a b"', "dose", "7", '"R&amp;D"', '"&notes;"', '"&#xe9;&#233;"', '"a#b"', '"[x]"']
OTHERS = ["weight -1.5E-3", "weight .5", "weight +INF", "weight NAN", 'note [ on "a" at 1 ]']


def random_gml(rng):
    labels = rng.sample(LABELS, 4)
    spellings = [[f"{i}", f"0{i}", f"+{i}", f"{i}.0"] for i in range(3)] + [['"id"']]
    entries = [f"directed {rng.choice('0111')}"]
    for ids, label in zip(spellings, labels, strict=True):
        fields = [f"id {rng.choice(ids)}", f"label {label}", rng.choice(OTHERS)]
        entries.append(f"node [ {' '.join(rng.sample(fields, 3))} ]")
    for a, b in rng.sample([(0, 1), (0, 2), (1, 2), (2, 3)], 3):
        ends = f"source {rng.choice(spellings[a])} target {rng.choice(spellings[b])}"
        entries.append(f"edge [ {ends} {rng.choice(OTHERS)} ]")
    rng.shuffle(entries)
    text = f'Creator "me" Version 1 graph [ {" ".join(entries)} ]'
    # networkx needs no space beside a bracket or a string, or after a number.
    gap = r'("[^"]*")|(?<=[\[\]"]) | (?=[\[\]"])|(?<=\d) (?=[a-z])'
    return re.sub(gap, lambda found: found[1] or rng.choice(["", "", " ", "\t"]), text)


def test_a_file_gives_the_graph_that_networkx_finds():
    for seed in range(150):
        text = random_gml(Random(seed))
        theirs = from_networkx(type(graph := nx.parse_gml(text))(list(graph.edges))).graph
        ours = load_bytes(text.encode(), "<stdin>").graph
        assert (set(ours.nodes), ours.edges) == (set(map(str, graph)), theirs.edges), text


def test_a_string_may_span_lines():
    text = 'graph [ directed 1 node [ id 0\nlabel "birth  \n   weight"\n] ]'
    assert list(read_as("gml", text, "file").graph.nodes) == list(nx.parse_gml(text))


def pair(settings, edge="", node=""):
    nodes = f'node [ id 0 label "a" {node} ] node [ id 1 label "b" ]'
    return read_as("gml", f"graph [ {settings} {nodes} edge [ source 0 target 1 {edge} ] ]", "file")


def test_an_edge_may_say_how_it_is_directed():
    assert pair("directed 1", "directed 0") == parse("graph cpdag; a -- b")
    assert pair("directed 1", 'graphics [ targetArrow "standard" ]', 'latent ""') == parse("a -> b")
    assert pair("directed 1", 'graphics [ arrow "both" ] link "<->"') == parse("a <-> b")


@pytest.mark.parametrize(
    ("settings", "edge", "message"),
    [
        ("directed 1", 'graphics [ sourceArrow "standard" targetArrow "delta" ]', 'link "<->"'),
        ("", 'graphics [ arrow "last" ]', 'link "->"'),
        ("Directed 1", "", "lower case"),
        ("directed 0 directed 1", "", "yes or no"),
    ],
)
def test_a_direction_in_doubt_is_refused(settings, edge, message):
    with pytest.raises(ModelError, match=message):
        pair(settings, edge)


def test_the_latents_of_y0_and_pgmpy_are_kept():
    graph = nx.DiGraph([("u", "x"), ("v", "y"), ("x", "y")])
    nx.set_node_attributes(graph, {"u": True, "x": False}, "hidden")
    nx.set_node_attributes(
        graph, {"v": {"latents"}, "x": {"exposures"}, "y": {"outcomes"}}, "roles"
    )
    assert from_networkx(graph) == parse("latent u, v; u -> x -> y <- v; query P(y | do(x))")
