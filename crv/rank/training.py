"""Labelled alarms to a model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec
import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor

from crv.model import CrvError
from crv.rank.alarms import Alarm, property_name
from crv.rank.laplace import Floats, logit, posterior
from crv.rank.model import Model, ModelFile
from crv.rank.properties import Property, Tally, Variances, likenesses, prior
from crv.rank.trees import LEAF, PLACES, Ensembles, Tree, features

FOREST_SIZE = 60
# With fewer measured bugs or false alarms than this, trees would learn only noise.
FEWEST_FOR_TREES = 5
MOST_PROPERTIES = 1000


def train(alarms: Sequence[Alarm], is_bug: Sequence[bool]) -> ModelFile:
    tallies = _tallies(alarms, is_bug)
    if len(tallies) > MOST_PROPERTIES:
        raise CrvError(f"a model has at most {MOST_PROPERTIES} properties, not {len(tallies)}")
    content = ModelFile(variances=_variances(tallies), properties=tallies, trees=None)
    measured = {i: alarm.metrics for i, alarm in enumerate(alarms) if alarm.metrics}
    labels = np.array([is_bug[i] for i in measured], dtype=float)
    if min(labels.sum(), (1 - labels).sum()) < FEWEST_FOR_TREES:
        return content
    rates = Model(content).estimate(alarms).by_property
    rows = features(rates[list(measured)], list(measured.values()))
    return msgspec.structs.replace(content, trees=_ensembles(rows, labels))


def _tallies(alarms: Sequence[Alarm], is_bug: Sequence[bool]) -> list[Tally]:
    members = defaultdict(list)
    for index, alarm in enumerate(alarms):
        members[property_name(alarm.property)].append(index)
    tallies = []
    for _, indexes in sorted(members.items()):
        methods = defaultdict(list)
        for index in indexes:
            methods[alarms[index].enclosure or index].append(is_bug[index])
        severities = Counter(alarms[index].severity for index in indexes if alarms[index].severity)
        tallies.append(
            Tally(
                name=alarms[indexes[0]].property,
                severity=max(severities, key=severities.__getitem__, default=""),
                violations=len(indexes),
                bugs=sum(is_bug[index] for index in indexes),
                methods=len(methods),
                buggy_methods=round(sum(map(fmean, methods.values())), PLACES),
            )
        )
    return tallies


def _variances(tallies: list[Tally]) -> Variances:
    """How much each kind of likeness matters: the most probable, under a log-normal prior."""
    properties = [Property(tally.name, tally.severity) for tally in tallies]
    likeness = likenesses(properties, properties)
    bugs = np.array([tally.buggy_methods for tally in tallies])
    counts = np.array([tally.methods for tally in tallies], dtype=float)

    def cost(logs: Floats) -> float:
        found = posterior(np.zeros(len(bugs)), prior(likeness, np.exp(logs)), bugs, counts)
        return float(logs @ logs / 2 - found.log_evidence)

    best = minimize(cost, np.zeros(4), bounds=[(-4, 4)] * 4, options={"eps": 1e-5})
    return Variances(*np.exp(best.x).round(2).tolist())


def _ensembles(rows: Floats, labels: Floats) -> Ensembles:
    forest = RandomForestRegressor(FOREST_SIZE, max_features=3, min_samples_leaf=2, random_state=0)
    boosting = GradientBoostingClassifier(random_state=0).fit(rows, labels)
    start = Tree([LEAF], logit(labels.mean(keepdims=True)).round(PLACES).tolist(), [0])
    return Ensembles(
        [_plain(tree.tree_, 1) for tree in forest.fit(rows, labels).estimators_],
        [start, *(_plain(tree.tree_, boosting.learning_rate) for (tree,) in boosting.estimators_)],
    )


def _plain(tree: Any, scale: float) -> Tree:
    """scikit-learn grows a tree depth first, so its nodes are already in preorder."""
    is_leaf = tree.children_left < 0
    leaves = (tree.value.ravel() * scale).round(PLACES)
    return Tree(
        np.where(is_leaf, LEAF, tree.feature).tolist(),
        np.where(is_leaf, leaves, tree.threshold.round(PLACES + 1)).tolist(),
        np.where(is_leaf, 0, tree.children_right).tolist(),
    )
