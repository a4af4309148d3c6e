import asyncio

import pytest

from bridge.calls.keypad import Entry, Keypad
from bridge.tasks import now
from tests.virtual_time import virtual_time

ENTRY = Entry(min=2, max=4, finish="#", first_s=5, between_s=3)


@pytest.mark.parametrize(
    ("keys", "digits", "waited_s", "left"),
    [
        ("12#", "12", 0, None),
        ("007#9", "007", 0, "9"),
        ("1234", "1234", 0, None),
        ("1234#2", "1234", 0, "2"),
        ("12345", "1234", 0, "5"),
        ("123", "123", 3, None),
        ("1", None, 3, None),
        ("1#", None, 0, None),
        ("12*", None, 0, None),
        ("", None, 5, None),
    ],
)
@virtual_time
async def test_entering_a_number(keys, digits, waited_s, left):
    keypad, began = Keypad(), now()
    for key in keys:
        keypad.press(key)
    assert await keypad.digits(ENTRY) == digits
    assert now() - began == waited_s
    assert await keypad.key(1) == left


@pytest.mark.parametrize(
    ("keys", "after_s", "counts"),
    [
        ("1234", 1, False),
        ("1234", 4, True),
        ("123", 1, False),
        ("123", 4, True),
        ("1", 1, False),
        ("12#", 1, True),
        ("", 1, True),
    ],
)
@virtual_time
async def test_a_finish_key_soon_after_an_unfinished_number_is_part_of_it(keys, after_s, counts):
    keypad = Keypad()
    for key in keys:
        keypad.press(key)
    await keypad.digits(ENTRY)
    await asyncio.sleep(after_s)
    assert keypad.press("#") is counts
