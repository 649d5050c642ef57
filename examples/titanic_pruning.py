"""From an overfitted tree to a pruned one. Run it with the path of Kaggle's Titanic train.csv."""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split

import treerules as tr

if len(sys.argv) != 2:
    sys.exit(__doc__)
passengers = pd.read_csv(sys.argv[1])
X, y = passengers[["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]], passengers["Survived"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

for pruning in (None, "error_based", "reduced_error", "cross_validation"):
    tree = tr.DecisionTreeClassifier(pruning=pruning).fit(X_train, y_train)
    scores = f"training {tree.score(X_train, y_train):.3f}, test {tree.score(X_test, y_test):.3f}"
    print(f"{pruning or 'unpruned':>16}: {tree.get_n_leaves():3} rules, {scores}")
print(f"\n{tr.to_rules(tree)}")

curve = tr.tune(
    X_train, y_train, max_depth=[*range(1, 11), None], ccp_alpha=[0, 0.001, 0.002, 0.004, 0.008, 0.02]
)
curve.save_plot("titanic.svg")
print("Wrote titanic.svg.")
