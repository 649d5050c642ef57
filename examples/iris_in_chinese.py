"""Fisher's irises, drawn with Chinese names. It writes iris.dot, and iris.svg where Graphviz is installed."""

import shutil

import pandas as pd
from sklearn.datasets import load_iris

import treerules as tr

iris = load_iris()
table = dict(zip(["花萼长度", "花萼宽度", "花瓣长度", "花瓣宽度"], iris.data.T, strict=True))
species = [["山鸢尾", "变色鸢尾", "维吉尼亚鸢尾"][code] for code in iris.target]

tree = tr.DecisionTreeClassifier(max_depth=3).fit(table, pd.Series(species, name="品种"))
print(tr.to_rules(tree))
for path in tr.export(tree, "iris.dot", *["iris.svg"] * bool(shutil.which("dot"))):
    print(f"Wrote {path}.")
