"""Diagrams, drawn by Graphviz and read back from the SVG."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from outputs.test_cases import stump, weather
from support import zoo
from support.needs import need_program

import treerules as tr


def drawn(model, **options):
    need_program("dot")
    svg = ElementTree.fromstring(tr.to_dot(model, **options).pipe(format="svg"))
    return [element.text.strip() for element in svg.iterfind(".//{*}text")]


@pytest.mark.parametrize("name", zoo.MODELS)
def test_every_model_draws(name):
    model = zoo.MODELS[name]()
    assert drawn(model)[0] == ", ".join(target.name for target in model.targets)


def test_edges_say_where_the_threshold_and_missing_values_go():
    need_program("dot")
    graph = json.loads(tr.to_dot(stump(tr.Feature("hp"), 93)).pipe(format="json"))

    def words(item):
        return [step["text"].strip() for step in item["_ldraw_"] if "text" in step]

    ways = [(words(edge), words(graph["objects"][edge["head"]])[0]) for edge in graph["edges"]]
    assert ways == [(["<= 93"], "0"), (["> 93", "or missing"], "10")]


@pytest.mark.parametrize("name", [*zoo.ODD_NAMES, "\\N", "<b>"])
def test_names_stay_text(name):
    assert name in drawn(stump(tr.Feature(name), 1))


def test_dates_are_shown_as_dates():
    assert "<= 1970-01-11" in drawn(stump(tr.Feature("day", "date"), 10))


def test_depth_limit_and_choice_of_tree():
    assert "3 of 121 leaves drawn" in drawn(zoo.chain(), max_depth=3)
    assert "tree 5 of 12, scoring refer" in drawn(zoo.MODELS["softmax"](), tree=5)
    with pytest.raises(tr.TreeRulesError, match="has 12 trees"):
        tr.to_dot(zoo.MODELS["softmax"](), tree=13)


def test_a_stale_count_is_shown_nowhere():
    model = weather()
    table = model.rule_table
    weight, counts = table.weight.copy(), table.counts.copy()
    weight[0] = counts[0] = np.nan
    rules = replace(table, names=("edited", "kept", "other"), weight=weight, counts=counts)
    model = replace(model, trees=[model.trees[0].replace(rules=rules)])
    assert [text for text in drawn(model) if "row" in text] == ["kept · 5 rows", "other · 6 rows"]
    for text in (tr.to_sql(model), tr.to_sql(model, form="case"), tr.to_python(model)):
        assert "edited" in text and text.count("training row") == 2 and "4 training" not in text
