import pytest
from support.hard_rows import hard_rows
from support.reference import assert_same_columns, expected_columns
from support.zoo import MODELS

import treerules as tr
from treerules.npz import to_npz


@pytest.mark.parametrize("name", MODELS)
def test_predict_and_npz_agree_with_the_plain_evaluator(name, tmp_path):
    model = MODELS[name]()
    rows = hard_rows(model)
    expected = expected_columns(model, rows)
    assert_same_columns(model.predict_columns(rows), expected)
    (tmp_path / "m.npz").write_bytes(to_npz(model))
    loaded = tr.load(tmp_path / "m.npz")
    assert_same_columns(loaded.predict_columns(rows), expected)
    assert (loaded.features, loaded.targets) == (model.features, model.targets)
