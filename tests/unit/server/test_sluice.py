import asyncio

from muster.server.sluice import BYTES_PER_TURN, Sluice


def passed_in_each_turn(sizes, cancelled=()):
    async def run():
        sluice, turns = Sluice(), []

        async def send(number, size):
            await sluice.admit(str(number), size)
            turns[-1].append(number)

        senders = [asyncio.create_task(send(*each)) for each in enumerate(sizes)]
        while not all(each.done() for each in senders):
            turns.append([])
            await asyncio.sleep(0)
            for number in cancelled:
                senders[number].cancel()
            passed = {number for turn in turns for number in turn}
            assert set(map(int, sluice.waiting)) <= set(range(len(sizes))) - passed - set(cancelled)
        return [each for each in turns if each]

    return asyncio.run(run())


def test_a_flood_passes_in_order_and_a_turn_at_a_time():
    assert passed_in_each_turn([BYTES_PER_TURN // 2] * 5) == [[0, 1], [2, 3], [4]]


def test_a_message_larger_than_a_turn_passes_too():
    assert passed_in_each_turn([10 * BYTES_PER_TURN] * 2 + [1]) == [[0], [1], [2]]


def test_a_sender_that_has_left_takes_no_turn():
    assert passed_in_each_turn([BYTES_PER_TURN] * 4, cancelled=[1, 2]) == [[0], [3]]
