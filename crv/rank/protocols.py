"""Ways to split labelled alarms into folds, from the most flattering to the least."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from crv.model import CrvError
from crv.rank.alarms import Alarm, property_name
from crv.rank.classifiers import Bools
from crv.rank.feedback import Indexes, numbered

FOLDS = 10
SHUFFLED = ("stratified", "method")


def methods(alarms: Sequence[Alarm]) -> Indexes:
    return numbered(alarm.enclosure or index for index, alarm in enumerate(alarms))


def folds(
    protocol: str, alarms: Sequence[Alarm], is_bug: Bools, seed: int
) -> Iterator[tuple[Indexes, Indexes]]:
    """The rows to train on, and the rows to test. Each row is tested once."""
    method = methods(alarms)
    count = int(min(FOLDS, is_bug.sum(), (~is_bug).sum()))
    if protocol == "stratified":
        yield from StratifiedKFold(count, shuffle=True, random_state=seed).split(method, is_bug)
    elif protocol == "method":
        _need_two(protocol, method)
        splitter = StratifiedGroupKFold(
            min(count, method.max() + 1), shuffle=True, random_state=seed
        )
        yield from (fold for fold in splitter.split(method, is_bug, method) if len(fold[1]))
    elif protocol == "block":
        for test in np.array_split(np.arange(len(alarms)), min(FOLDS, len(alarms))):
            yield np.flatnonzero(~np.isin(method, method[test])), test
    else:
        by_project = protocol == "project"
        numbers = numbered(a.project if by_project else property_name(a.property) for a in alarms)
        _need_two(protocol, numbers)
        for number in range(numbers.max() + 1):
            yield np.flatnonzero(numbers != number), np.flatnonzero(numbers == number)


def _need_two(protocol: str, numbers: Indexes) -> None:
    if not numbers.any():
        raise CrvError(f"this protocol needs labels from more than one {protocol}")
