"""The ways to use a method's metrics that training chooses among, and their trees."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor

from crv.rank.arrays import Floats
from crv.rank.laplace import logit
from crv.rank.trees import FEATURES, LEAF, PLACES, DecisionTree, Ensembles

FOREST_SIZE = 60


class Form(NamedTuple):
    """Which probabilities are averaged."""

    forest: bool
    boosted: bool
    with_property: bool


class Setting(NamedTuple):
    smallest_leaf: int
    boosting_rounds: int


FORMS = {
    "forest, boosting and property": Form(True, True, True),
    "forest and boosting": Form(True, True, False),
    "forest": Form(True, False, False),
    "boosting": Form(False, True, False),
}
# How many of `trees.features` are seen.
FEATURE_SETS = {"plain metrics": FEATURES - 2, "metrics and ratios": FEATURES}
SETTINGS = {"coarse": Setting(10, 50), "fine": Setting(2, 100)}


class Candidate(NamedTuple):
    form: str
    features: str
    setting: str


CANDIDATES = [Candidate(*names) for names in product(FORMS, FEATURE_SETS, SETTINGS)]


def grown(rows: Floats, labels: Floats, candidates: list[Candidate]) -> Iterator[Ensembles]:
    """Each candidate's trees. Those that candidates share are grown once."""
    most_rounds = max(SETTINGS[candidate.setting].boosting_rounds for candidate in candidates)

    @cache
    def forest(columns: int, smallest_leaf: int) -> list[DecisionTree]:
        grower = RandomForestRegressor(
            FOREST_SIZE, max_features=0.5, min_samples_leaf=smallest_leaf, random_state=0
        )
        return [_plain(tree.tree_, 1) for tree in grower.fit(rows[:, :columns], labels).estimators_]

    @cache
    def boosted(columns: int) -> list[DecisionTree]:
        grower = GradientBoostingClassifier(n_estimators=most_rounds, random_state=0)
        rounds = grower.fit(rows[:, :columns], labels).estimators_
        start = DecisionTree([LEAF], logit(labels.mean(keepdims=True)).round(PLACES).tolist(), [0])
        return [start, *(_plain(tree.tree_, grower.learning_rate) for (tree,) in rounds)]

    for candidate in candidates:
        form, setting = FORMS[candidate.form], SETTINGS[candidate.setting]
        columns = FEATURE_SETS[candidate.features]
        yield Ensembles(
            forest(columns, setting.smallest_leaf) if form.forest else [],
            boosted(columns)[: 1 + setting.boosting_rounds] if form.boosted else [],
            form.with_property,
        )


def _plain(tree: Any, scale: float) -> DecisionTree:
    """scikit-learn grows a tree depth first, so its nodes are already in preorder."""
    is_leaf = tree.children_left < 0
    leaves = (tree.value.ravel() * scale).round(PLACES)
    return DecisionTree(
        np.where(is_leaf, LEAF, tree.feature).tolist(),
        np.where(is_leaf, leaves, tree.threshold.round(PLACES + 1)).tolist(),
        np.where(is_leaf, 0, tree.children_right).tolist(),
    )
