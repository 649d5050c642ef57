"""The ONNX graph's interface."""

import json

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support import zoo
from support.needs import need_module
from support.reference import expected_columns

import treerules as tr


def metadata(graph):
    return {entry.key: entry.value for entry in graph.metadata_props}


def test_numbers_are_one_matrix_and_the_reference_runtime_agrees():
    model = zoo.MODELS["numbers_only"]()
    x = np.random.default_rng(0).normal(0, 3, (30, 4))
    x[::4, ::2] = np.nan
    found = ReferenceEvaluator(tr.to_onnx(model)).run(["prediction", "probabilities"], {"X": x})
    expected = expected_columns(model, [{f"x{n}": value for n, value in enumerate(row)} for row in x])
    assert (found[0].tolist(), found[1][:, 1].tolist()) == (expected["prediction"], expected["probability_1"])


def test_mixed_features_are_named_inputs_and_the_metadata_describes_them():
    graph = tr.to_onnx(zoo.MODELS["softmax"]())
    assert [entry.name for entry in graph.graph.input] == [feature.name for feature in zoo.MIXED]
    described = json.loads(metadata(graph)["treerules"])
    assert tuple(tr.Feature(**feature) for feature in described["features"]) == zoo.MIXED
    assert (described["link"], metadata(graph)["missing"]) == ("softmax", "")


def test_the_text_for_missing():
    model = zoo.MODELS["empty_category"]()
    assert metadata(tr.to_onnx(model))["missing"] == "<missing>"
    session = need_module("onnxruntime").InferenceSession(tr.to_onnx(model, "?").SerializeToString())
    [found] = session.run(None, {"c": np.array([["?"], [""], ["new"]], object)})
    assert found.tolist() == expected_columns(model, [{"c": None}, {"c": ""}, {"c": "new"}])["prediction"]
    with pytest.raises(tr.TreeRulesError, match="is a category"):
        tr.to_onnx(model, "a")
