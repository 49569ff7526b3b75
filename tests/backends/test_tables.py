"""Holds each back end's tables against a dictionary, as they grow, shrink and are cloned."""

from random import Random

import pytest

from crv.backends import prepare
from crv.plan import Op, Slot, apply, move
from plans import emit, plan_of


@pytest.mark.parametrize("keys", [6, 14, 60, 500])
def test_a_table_keeps_what_a_dictionary_does(backend, keys):
    random, table, model = Random(keys), Slot("table"), {}
    code, expected = [move(table, apply(Op.TABLE))], []
    for step in range(3000):
        key = random.randrange(keys)
        if random.random() < (0.9 if step % 1000 < 600 else 0.2):
            code.append(apply(Op.PUT, table, key, step))
            model[key] = step
        else:
            code.append(apply(Op.DELETE, table, key))
            model.pop(key, None)
        if random.random() < 0.01:
            code.append(move(table, apply(Op.CLONE, table)))
        sought = random.randrange(keys)
        code.append(emit(apply(Op.GET, table, sought, -1)))
        expected.append(model.get(sought, -1))
    machine = prepare(plan_of(*code, emit(table)), backend)()
    machine.feed(0, [""], 1, 1)
    *found, last = machine.drain()
    assert found == expected
    assert list(last.items()) == list(model.items())
