"""A random forest on credit.csv, with text columns and blanks as they come, and its out-of-bag score."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import treerules as tr

X = pd.read_csv(Path(__file__).with_name("credit.csv"))
y = X.pop("Status")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

forest = tr.RandomForestClassifier(oob_score=True, random_state=0, n_jobs=-1).fit(X_train, y_train)
print(f"Out-of-bag accuracy {forest.oob_score_:.3f}, test accuracy {forest.score(X_test, y_test):.3f}")
print(pd.Series(forest.feature_importances_, X.columns).nlargest(5).round(3).to_string())
