"""A grid search, saved and loaded. Run it with the path of the Boston housing table, whose target is medv."""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split

import treerules as tr

if len(sys.argv) != 2:
    sys.exit(__doc__)
# One column is derived from each town's racial make-up, which has no place in a price model.
houses = pd.read_csv(sys.argv[1]).drop(columns=["black", "B", "b"], errors="ignore")
train, test = train_test_split(houses, random_state=0)

tuned = tr.tune(train, "medv", max_depth=range(2, 11), min_samples_leaf=[1, 2, 5, 10, 20])
print(f"Best: {tuned.best.parameters}, cross-validated R² {tuned.best.validation:.3f}")

tr.export(tuned.model, "boston.rules")
for name, model in (("Tuned", tuned.model), ("Loaded", tr.load("boston.rules"))):
    scores = tr.evaluate(model, test)
    print(f"{name}: test RMSE {scores.rmse.value:.3f}, R² {scores.r2:.3f}")
