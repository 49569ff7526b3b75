"""Decision trees as plain data, which need no scikit-learn to run."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from crv.rank.alarms import Metrics
from crv.rank.laplace import Floats, logit, sigmoid

FEATURES = 7
LEAF = -1
# Thresholds lie halfway between features, so they need one more place.
PLACES = 4
Value = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Tree(msgspec.Struct, frozen=True):
    """Nodes in preorder. A fork goes on to the next if its feature is at most its value, and
    otherwise to `right`. A leaf has the feature -1, and its value is the tree's answer."""

    feature: list[Annotated[int, msgspec.Meta(ge=LEAF, lt=FEATURES)]]
    value: list[Value]
    right: list[Annotated[int, msgspec.Meta(ge=0, lt=2**31)]]

    def __post_init__(self) -> None:
        size = len(self.feature)
        if not 0 < size == len(self.value) == len(self.right):
            raise ValueError("a tree's lists are empty or differ in length")
        for node, (feature, right) in enumerate(zip(self.feature, self.right, strict=True)):
            if feature != LEAF and not node + 1 < right < size:
                raise ValueError("a tree's fork does not lead onwards")

    def answers(self, rows: Floats) -> Floats:
        feature, value, right = np.array(self.feature), np.array(self.value), np.array(self.right)
        nodes = np.zeros(len(rows), dtype=int)
        while (moving := np.flatnonzero(feature[nodes] != LEAF)).size:
            at = nodes[moving]
            nodes[moving] = np.where(rows[moving, feature[at]] <= value[at], at + 1, right[at])
        return value[nodes]


class Ensembles(msgspec.Struct, frozen=True):
    """A forest's leaves are probabilities to average. Boosted leaves are log-odds to add."""

    forest: Annotated[list[Tree], msgspec.Meta(min_length=1)]
    boosted: Annotated[list[Tree], msgspec.Meta(min_length=1)]

    def probabilities(self, rows: Floats) -> tuple[Floats, Floats]:
        forest = np.mean([tree.answers(rows) for tree in self.forest], axis=0)
        boosted = np.sum([tree.answers(rows) for tree in self.boosted], axis=0)
        return np.clip(forest, 0, 1), sigmoid(boosted)


def features(rates: Floats, metrics: Sequence[Metrics]) -> Floats:
    """The property's log-odds, the metrics, and tokens and complexity by the line."""
    logs = np.log1p(np.array(metrics, dtype=float))
    lines, complexity, tokens, _ = logs.T
    return np.column_stack([logit(rates), logs, tokens - lines, complexity - lines]).round(PLACES)
