"""ONNX as a source: our own files, converters' files, and every kind of test."""

import numpy as np
import pytest
from importers.sources import BAD, BAND, FULL, PRICE, STATUS, assert_close, filled, forest, lgb, xgb
from onnx import TensorProto, helper, numpy_helper
from sklearn import ensemble, preprocessing
from sklearn.pipeline import make_pipeline
from support.hard_rows import hard_rows
from support.needs import need_module
from support.reference import assert_same_columns, expected_columns
from support.zoo import MODELS

import treerules as tr

pytestmark = pytest.mark.filterwarnings("ignore")
X = FULL.to_numpy(np.float32)


def run(proto, matrix):
    session = need_module("onnxruntime").InferenceSession(proto.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: matrix})


@pytest.mark.parametrize("name", MODELS)
def test_our_own_file_loads_back(name):
    model = MODELS[name]()
    loaded, rows = tr.load(tr.to_onnx(model)), hard_rows(model, 60)
    assert (loaded.features, loaded.targets) == (model.features, model.targets)
    assert_same_columns(expected_columns(loaded, rows), expected_columns(model, rows))


def converted(source):
    if type(source).__module__.startswith("sklearn"):
        return need_module("skl2onnx").to_onnx(source, X[:1], target_opset={"": 17, "ai.onnx.ml": 3})
    tools = need_module("onnxmltools")
    convert = tools.convert_xgboost if "XGB" in type(source).__name__ else tools.convert_lightgbm
    return convert(source, initial_types=[("X", tools.convert.common.data_types.FloatTensorType([None, 7]))])


@pytest.mark.parametrize(
    ("make", "y"),
    [
        (lambda: ensemble.RandomForestClassifier(10, max_samples=30, random_state=0), STATUS),
        (lambda: make_pipeline(filled(), preprocessing.StandardScaler(), forest()), BAND),
        (lambda: ensemble.GradientBoostingClassifier(n_estimators=4), BAD),
        (lambda: ensemble.GradientBoostingRegressor(n_estimators=4), PRICE),
        (lambda: lgb("Classifier"), BAD),
        (lambda: lgb(objective="poisson"), PRICE),
        (lambda: xgb("Classifier"), BAD),
    ],
)
def test_converted_models(make, y):
    proto = converted(make().fit(X, y))
    model = tr.load(proto)
    matrix = np.array([list(row.values()) for row in hard_rows(model)], float).clip(-1e30, 1e30)
    matrix = np.concatenate([X[:100], matrix])
    first, *shares = run(proto, matrix.astype(np.float32))
    assert_close({"prediction": model.predict(matrix)}, {"prediction": first.ravel().tolist()}, 1e-5)
    if shares:
        expected = (
            [[row[label] for label in model.classes] for row in shares[0]]
            if isinstance(shares[0], list)
            else shares[0]
        )
        np.testing.assert_allclose(model.predict_proba(matrix), expected, atol=1e-6)


def one_test(mode, dtype, tracks=0, **options):
    node = helper.make_node(
        "TreeEnsemble", ["X"], ["Y"], domain="ai.onnx.ml", n_targets=1, tree_roots=[0],
        nodes_modes=numpy_helper.from_array(np.array([mode], np.uint8)), nodes_featureids=[0],
        nodes_splits=numpy_helper.from_array(np.array([0.1], dtype)),
        nodes_missing_value_tracks_true=[tracks],
        nodes_truenodeids=[0], nodes_trueleafs=[1], nodes_falsenodeids=[1], nodes_falseleafs=[1],
        leaf_targetids=[0, 0], leaf_weights=numpy_helper.from_array(np.array([1, 2], dtype)), **options,
    )  # fmt: skip
    kind = TensorProto.FLOAT if dtype is np.float32 else TensorProto.DOUBLE
    ends = ([helper.make_tensor_value_info(name, kind, [None, 1])] for name in "XY")
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)]
    return helper.make_model(helper.make_graph([node], "g", *ends), ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize("tracks", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", range(6))
def test_each_comparison(mode, dtype, tracks):
    proto = one_test(mode, dtype, tracks)
    matrix = np.array(
        [[*(0.1 + np.array([0, 1e-17, -1e-17, 1e-9, -1e-9, 1e-8, -1e-8])), np.nan, np.inf, -np.inf]]
    ).T
    assert tr.load(proto).predict(matrix).tolist() == run(proto, matrix.astype(dtype))[0].ravel().tolist()


def test_refusals():
    later, outside = one_test(0, np.float32), one_test(0, np.float32)
    later.graph.node.append(helper.make_node("Tanh", ["Y"], ["Z"]))
    outside.graph.initializer.add(name="w", data_location=TensorProto.EXTERNAL)
    for proto, words in (
        (later, "'Tanh' after"),
        (outside, "external data"),
        (one_test(0, np.float32, aggregate_function=3), "MAX"),
        (one_test(0, np.float32, post_transform=4), "PROBIT"),
        (converted(make_pipeline(preprocessing.Normalizer(), forest()).fit(X, BAD)), "'Normalizer' in front"),
    ):
        with pytest.raises(tr.TreeRulesError, match=words):
            tr.load(proto)
