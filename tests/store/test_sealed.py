from bridge.store.sealed import Sealed

TEXT = b"Your code is 4821."


async def test_a_value_opens_only_with_its_secret(store):
    await Sealed(store, "secret").put("s", "k", TEXT)
    assert b"4821" not in await store.get("s", "k")
    assert await Sealed(store, "another").get("s", "k") is None
    assert await Sealed(store, "secret").take("s", "k") == TEXT
    assert await Sealed(store, "secret").get("s", "k") is None


async def test_equal_values_look_different(store):
    for key in "ab":
        await Sealed(store, "secret").put("s", key, TEXT)
    first, second = await store.latest("s", 2)
    assert first[16:-16] != second[16:-16]


async def test_a_moved_or_damaged_value_is_absent(store):
    sealed = Sealed(store, "secret")
    await sealed.put("a", "bc", TEXT)
    value = await store.get("a", "bc")
    for name in [("a", "x"), ("x", "bc"), ("ab", "c")]:
        await store.put(*name, value)
        assert await sealed.get(*name) is None
    for damaged in [b"", TEXT, value[:-1], value[:-1] + bytes([value[-1] ^ 1])]:
        await store.put("a", "bc", damaged)
        assert await sealed.get("a", "bc") is None


async def test_messages_are_sealed_and_others_are_passed_over(store):
    sealed = Sealed(store, "secret")
    async with sealed.subscribe("c") as messages, store.subscribe("c") as wire:
        await store.publish("c", b"plain")
        assert await sealed.publish("c", TEXT)
        assert await anext(messages) == TEXT
        assert await anext(wire) == b"plain"
        assert b"4821" not in await anext(wire)
