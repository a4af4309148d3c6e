"""Calls that are to be placed."""

from typing import Literal

import msgspec
from msgspec import Struct

from bridge.calls.plan import Plan
from bridge.errors import BridgeError
from bridge.store.sealed import Sealed

WAITING_S = 24 * 3600  # for as long as a carrier may keep a call in its queue


class NotPlaced(BridgeError):
    """No phone will ring, so it is safe to try again."""

    def __init__(self, message: str, blame: Literal["request", "rate", "carrier"]) -> None:
        super().__init__(message)
        self.blame = blame


class MaybePlaced(BridgeError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The call may have been placed: {cause}. "
            "A retry with the same Idempotency-Key never dials, and gives the call once it shows"
        )


class Order(Struct, kw_only=True):
    """It holds run-time text, so it is stored only sealed."""

    plan: Plan
    detect_machine: bool = False
    voicemail: str | None = None
    result_url: str | None = None
    id: str = ""
    claim: str | None = None  # stands for its idempotency key

    def __repr__(self) -> str:
        return f"Order({self.id})"


class Orders:
    def __init__(self, sealed: Sealed) -> None:
        self._sealed = sealed

    async def save(self, order: Order, ttl_s: float = WAITING_S) -> None:
        await self._sealed.put("orders", order.id, msgspec.msgpack.encode(order), ttl_s)

    async def load(self, order_id: str) -> Order | None:
        value = await self._sealed.get("orders", order_id)
        return None if value is None else msgspec.msgpack.decode(value, type=Order)

    async def remove(self, order_id: str) -> None:
        await self._sealed.take("orders", order_id)
