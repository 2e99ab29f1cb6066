"""The store's decisions and indexes, against a plain dict."""

import asyncio
import random

import pytest

from muster.control import key_draft, transaction
from muster.control.key_operations import KeyOperation
from muster.control.transaction import run_transaction
from muster.model.key_value import KeyValue
from muster.model.moment import Moment
from muster.server.records import from_rows, to_rows
from muster.server.watchers import KeysUnder, OneKey, Watchers
from muster.state import sorted_keys
from muster.state.changes import Changes
from muster.state.keys import floor_index, key_index, keys_under, names_index, names_under, tree_index
from muster.state.state import State


def transact(state, *operations):
    moment = Moment(index=max(state.index, 1) + 1, time=0, random=random.Random(0))
    outcome = run_transaction(state, moment, operations)
    state.apply(outcome.changes, moment.index)
    return outcome


def folded(keys, prefix, separator):
    parts = (key[len(prefix) :].partition(separator) for key in keys if key.startswith(prefix))
    return sorted({prefix + head + found for head, found, _ in parts})


@pytest.mark.parametrize("seed", range(6))
def test_reads_follow_a_dict_and_indexes_move_only_forwards_and_with_their_answer(seed, monkeypatch):
    monkeypatch.setattr(sorted_keys, "RUN_LENGTH", 2)
    monkeypatch.setattr(key_draft, "MAX_DELETED_KEYS", 8)
    chance, state, plain, disk, last = random.Random(seed), State(), {}, {}, {}

    def word(longest):
        return "a" + "".join(chance.choices("a/\0\U0010ffff", k=chance.randint(0, longest)))

    prefixes = ["", *{word(3) for _ in range(20)}]
    for step in range(250):
        operations = []
        for verb in chance.choices(["set", "delete", "delete-tree"], [20, 6, 1], k=chance.randint(1, 4)):
            key, value = word(3), bytes([chance.randrange(2)])
            operations.append(KeyOperation(verb=verb, key=key, value=value))
            if verb == "set":
                plain[key] = value
            else:
                gone = [each for each in plain if each == key or (verb != "delete" and each.startswith(key))]
                plain = {each: plain[each] for each in plain.keys() - gone}
        floor = floor_index(state)
        outcome = transact(state, *operations, KeyOperation(verb="get-tree", key="a"))
        listed = [each for each in outcome.results if each.value]
        assert [(each.key, each.value) for each in listed] == sorted(plain.items())
        assert len(state.deleted_keys) <= 8
        disk |= {row[:2]: row for row in to_rows(state, [outcome.changes])}
        if step % 40 == 0:
            index, state = state.index, State()
            state.apply(from_rows(state, [row for row in disk.values() if row.value]), index)

        for prefix in prefixes:
            tree = keys_under(state, prefix)
            assert tree == [each for each in listed if each.key.startswith(prefix)]
            assert names_under(state, prefix, "") == [each.key for each in tree]
            for separator in ("/", "a/", "\U0010ffff"):
                assert names_under(state, prefix, separator) == folded(plain, prefix, separator)
            for read, answer in (
                (key_index, state.key_values.get(prefix)),
                (tree_index, tree),
                (names_index, [(each.key, each.create_index) for each in tree]),
            ):
                index = read(state, prefix)
                former_index, former_answer = last.get((read, prefix), (index, answer))
                assert index > former_index if answer != former_answer else index >= former_index
                assert index == former_index or answer != former_answer or floor_index(state) > floor
                last[read, prefix] = index, answer
    assert floor_index(state) > 1


def test_a_transaction_that_would_read_too_much_fails_whole(monkeypatch):
    monkeypatch.setattr(transaction, "MAX_RESULT_BYTES", 250)
    state = State()
    outcome = transact(
        state, KeyOperation(verb="set", key="a", value=bytes(100)), *[KeyOperation(verb="get", key="a")] * 9
    )
    assert list(outcome.errors) == [3]
    assert "reads at most" in str(outcome.errors[3])
    assert not state.key_values


def test_a_write_asks_only_the_queries_that_it_concerns():
    topics = [OneKey("a/1"), KeysUnder(""), KeysUnder("a/"), KeysUnder("a/1")]
    others = [OneKey("a"), KeysUnder("a/1/"), *(KeysUnder(f"b{number}") for number in range(500))]
    asked = []

    async def scenario():
        watchers = Watchers()
        parked = [
            asyncio.create_task(watchers.wait([topic], lambda topic=topic: asked.append(topic), 10**12))
            for topic in topics + others
        ]
        await asyncio.sleep(0)
        asked.clear()
        watchers.notice([Changes([KeyValue(key="a/1", create_index=2, modify_index=2)])])
        for task in parked:
            task.cancel()

    asyncio.run(scenario())
    assert sorted(asked, key=topics.index) == topics
