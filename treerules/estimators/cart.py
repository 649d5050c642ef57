"""CART as scikit-learn estimators."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from treerules.estimators.base import Classifier, Regressor, seed_from
from treerules.estimators.single_tree import SingleTree
from treerules.learn.cart import Cart, Grown
from treerules.learn.dataset import Dataset
from treerules.learn.options import CartOptions
from treerules.learn.pruning import weakest_links
from treerules.tree import LEAF, Floats

_OPTION_NAMES = tuple(field.name for field in fields(CartOptions))


def cart_options(estimator: Any) -> CartOptions:
    """The options that an estimator has parameters for."""
    return CartOptions(
        **{name: getattr(estimator, name) for name in _OPTION_NAMES if hasattr(estimator, name)}
    )


class CartEstimator(SingleTree):
    random_state: Any
    n_jobs: int | None

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Each `ccp_alpha` at which the tree gets smaller, with the impurity of its leaves there."""
        data, weight = self._training_data(X, y, sample_weight)
        grown = self._grow(Cart(data, once=True), replace(cart_options(self), ccp_alpha=0.0), weight)
        tree, links = grown.tree, weakest_links(grown.tree, grown.gain)
        whole = (grown.impurity * tree.weight)[tree.feature == LEAF].sum() / tree.weight[0]
        return Bunch(
            ccp_alphas=np.append(0, links.step_alpha), impurities=np.append(whole, links.step_gain).cumsum()
        )

    def _learn(self, data: Dataset, weight: Floats | None) -> None:
        options = cart_options(self)
        cart = Cart(data, once=True, n_jobs=self.n_jobs)
        self._grown, self._features, self._targets = (
            self._grow(cart, options, weight),
            cart.features,
            data.targets,
        )
        self.max_features_ = options.features_per_node(len(data.features))

    def _grow(self, cart: Cart, options: CartOptions, weight: Floats | None) -> Grown:
        draws = options.splitter == "random" or options.max_features is not None
        return cart.grow(
            options, weight, seed_from(self.random_state) if draws or self.random_state is not None else None
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags


class DecisionTreeClassifier(Classifier, CartEstimator):
    """An exact CART tree, with the parameters of scikit-learn's.

    It also splits on subsets of categories, and has the criterion `error`. A node whose impurity is at
    most `min_impurity_split` is a leaf. Without a `random_state`, the first of equally good features wins.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class DecisionTreeRegressor(Regressor, CartEstimator):
    """An exact CART tree for numbers. See `DecisionTreeClassifier`."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
