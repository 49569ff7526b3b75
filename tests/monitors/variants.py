"""Run as a test file by test_standard.py: each misuse as other authors write it, or avoid it."""

# ruff: noqa: B005, SIM105

import asyncio
import copy
import csv
import datetime
import decimal
import functools
import gc
import importlib.util
import inspect
import io
import os
import pickle
import queue
import socket
import threading
import unittest
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.machinery import SourceFileLoader
from itertools import count, groupby
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest import mock

import pytest


def test_openers_that_a_worker_calls():
    with ThreadPoolExecutor() as executor:
        list(executor.map(open, [os.devnull]))  # violates FileClosed
        executor.submit(socket.socket).result()  # violates SocketClosed
        executor.submit(socket.socket).result().close()
        assert executor.submit(issubclass, socket.socket, socket.socket).result()
    thread = threading.Thread(target=open, args=[os.devnull])  # violates FileClosed
    thread.start()
    thread.join()


def test_loops_over_a_closed_file():
    with open(__file__) as file:
        rows = csv.DictReader(file)
        lines = (line for line in file)  # violates FileNotUsedAfterClose
    with suppress(ValueError):
        for _ in file:  # violates FileNotUsedAfterClose
            pass
    try:
        list(rows)  # violates FileNotUsedAfterClose
    except Exception:
        pass
    with suppress(ValueError):
        next(lines)
    with pytest.raises(ValueError, match="closed"):
        list(file)
    with suppress(ValueError):
        file.isatty()


def test_a_handler_runs_at_the_recursion_limit():
    def watched(depth):
        try:
            return watched(depth + 1)
        except Exception:
            return depth

    def plain(depth):
        try:
            return plain(depth + 1)
        except RecursionError:
            return depth

    assert watched(0) == plain(0)


class Items(list):
    pass


def test_other_loops_over_a_list():
    items = [1, 2, 3, 4]
    any(items.remove(item) for item in items)  # violates ListNotShrunkInLoop
    items = Items([1, 2, 3, 4])
    {item: items.pop(0) for item in items}  # violates ListNotShrunkInLoop
    items = [1, 1, 2]
    for item in filter(bool, items):  # violates ListNotShrunkInLoop
        items.remove(item)


def test_removing_later_items_passes_over_nothing():
    numbers = list(range(2, 10))
    for position, prime in enumerate(numbers, 1):
        numbers[position:] = [number for number in numbers[position:] if number % prime]
    assert numbers == [2, 3, 5, 7]
    words = ["a", "b", "c"]
    for position, word in enumerate(words):
        if word == "a":
            words[position] += words.pop(position + 1)


def test_other_stores_of_groups():
    result, numbers, Key = {}, count(), namedtuple("Key", "x y")
    dict(groupby("aba"))  # violates GroupsNotOverwritten
    {k: list(g) for k, g in groupby("aba") if k != "b"}  # violates GroupsNotOverwritten
    {k: list(g) for k, g in groupby("aba") if k != "a"}
    {k: list(g) for k, g in groupby("aba", Path)}  # violates GroupsNotOverwritten
    keys = [Key(1, 2), Key(2, 2), Key(1, 2)]
    {(x, y): list(g) for (x, y), g in groupby(keys)}  # violates GroupsNotOverwritten
    {(k, next(numbers)): list(g) for k, g in groupby("aba")}
    for key, group in groupby("aba"):  # violates GroupsNotOverwritten
        if key:
            result.update({key: list(group)})
    for key, group in groupby("a b c"):
        if key == " ":
            continue
        result[key] = list(group)


def test_strip():
    assert "report.txt".strip(".txt") == "repor"  # violates StripGetsCharacters
    assert ("a.txt".strip(".txt"), "<a>".strip("<>/")) == ("a", "a")


def test_orders_through_conditions_and_stacks():
    lock, other = threading.Lock(), threading.RLock()
    ready, done = threading.Condition(other), threading.Condition(other)
    with ready, done, done, ready:
        pass
    for _ in range(300):
        with lock, other:
            pass
    with ready, lock:  # violates LocksOrdered
        pass
    first, second = threading.Lock(), threading.Lock()
    for pair in (first, second), (second, first):
        with ExitStack() as stack:
            for lock in pair:
                stack.enter_context(lock)  # violates LocksOrdered

    async def main():
        lock, ready = asyncio.Lock(), asyncio.Condition()
        async with lock, ready:
            pass
        async with ready, lock:  # violates LocksOrdered
            pass

    asyncio.run(main())


def test_other_ways_to_lose_an_error():
    async def main():
        asyncio.Task(asyncio.sleep("x"))  # violates TaskExceptionRetrieved
        asyncio.Future().set_exception(KeyError())  # violates TaskExceptionRetrieved
        await asyncio.sleep(0)

    asyncio.run(main())
    with ThreadPoolExecutor() as executor:
        future = executor.submit(int, "x")  # violates FutureExceptionRetrieved
        future.add_done_callback({future}.discard)
    with ThreadPool(1) as pool:
        pool.imap(int, "x")  # violates FutureExceptionRetrieved
        with pytest.raises(ValueError, match="x"):
            list(pool.imap_unordered(int, "x"))


def test_other_ways_to_block():
    async def main():
        threading.Semaphore(0).acquire(timeout=0.001)  # violates EventLoopNotBlocked
        threading.Semaphore(0).acquire(blocking=False)
        full = queue.Queue(1)
        full.put(1)
        with suppress(queue.Full):
            full.put(2, timeout=0.01)  # violates EventLoopNotBlocked
        with ThreadPoolExecutor() as executor:
            await asyncio.wrap_future(executor.submit(int))

    asyncio.run(main())


class TestThatIsAsync(unittest.IsolatedAsyncioTestCase):
    async def test_it_may_call_a_function_that_blocks(self):
        importlib.import_module("waiter").wait()


def looks(function):
    wrapper = functools.wraps(function)(lambda: None)
    return (
        *(wrapper.__qualname__, wrapper.__doc__, wrapper.__module__, dir(function), repr(function)),
        *(inspect.isbuiltin(function), function.__self__, hash(function), copy.deepcopy(function)),
    )


def test_stand_ins_look_like_what_they_replace():
    with open(os.devnull, "wb", buffering=0) as file:
        flush, closer = file.flush, functools.partial(file.close)
        assert looks(flush) == looks(io.FileIO.flush.__get__(file))
        assert looks(closer.func) == looks(file.close)
        assert str(inspect.signature(flush)) == "()"
        with mock.patch.object(file, "flush", autospec=True) as mocked:
            file.flush()
        mocked.assert_called_once()
        with pytest.raises(TypeError, match="FileIO"):
            pickle.dumps(flush)
    loader = importlib.util.find_spec("unloaded").loader
    assert (
        loader == pickle.loads(pickle.dumps(loader)) == SourceFileLoader(loader.name, loader.path)
    )


def test_the_collector_shows_every_object():
    assert any(referrer is vars(os) for referrer in gc.get_referrers(os.walk))


def test_hundreds_of_locks_held_at_once():
    def descend(depth):
        with threading.Lock():
            return depth and descend(depth - 1)

    descend(600)
    with ExitStack() as stack:
        for _ in range(600):
            stack.enter_context(threading.Lock())


def test_a_statement_ignores_a_method_of_the_instance():
    async def main():
        lock = asyncio.Lock()
        with mock.patch.object(lock, "__aenter__", side_effect=KeyError):
            async with lock:
                assert lock.locked()

    asyncio.run(main())
    ready = threading.Condition()
    with mock.patch.object(ready, "__enter__", side_effect=KeyError), ready:
        ready.notify()


def test_keys_of_groups_need_no_hash():
    keys = [decimal.Decimal("sNaN"), datetime.datetime(2020, 1, 1, tzinfo=datetime.tzinfo())]
    for key in keys:
        assert {type(k): list(g) for k, g in groupby([key])}


def test_a_dictionary_of_groups_that_is_only_for_its_keys():
    assert list(dict(groupby("aba"))) == [*dict(groupby("aba")).keys()] == ["a", "b"]
    distinct = dict(groupby("aba"))
    assert "a" in distinct
    assert "".join(distinct) == "ab"
    groups = dict(groupby("aba"))  # violates GroupsNotOverwritten
    assert [key for key in groups if groups[key]] == ["a", "b"]
    assert dict(groupby("aba"))["a"]  # violates GroupsNotOverwritten


def test_orders_through_wrappers_of_locks():
    class Guard:
        def __init__(self, lock):
            self.lock = lock

        def __enter__(self):
            self.lock.__enter__()  # violates LocksOrdered

        def __exit__(self, *error):
            self.lock.__exit__(*error)

        async def __aenter__(self):
            await self.lock.__aenter__()  # violates LocksOrdered

        async def __aexit__(self, *error):
            await self.lock.__aexit__(*error)

    first, second = Guard(threading.Lock()), Guard(threading.RLock())
    with first, second:
        pass
    with second, first:
        pass

    async def main():
        first, second = Guard(asyncio.Lock()), Guard(asyncio.Lock())
        async with first, second:
            pass
        async with second, first:
            pass

    asyncio.run(main())
