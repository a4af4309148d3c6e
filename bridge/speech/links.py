import hmac
import re
import secrets

from bridge.store.base import Store

PATH = "/prompts/{name}.wav"
NAME = re.compile(r"[0-9a-f]{32}")


class Links:
    """WAV files for anyone who knows their names. A name always means the same audio."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def publish(self, wav: bytes) -> str:
        # Keyed, so that knowing what a prompt says is not enough to work out its name.
        name = hmac.digest(await self._secret(), wav, "sha256")[:16].hex()
        await self._store.swap("links", name, None, wav)
        return name

    async def get(self, name: str) -> bytes | None:
        return await self._store.get("links", name) if NAME.fullmatch(name) else None

    async def _secret(self) -> bytes:
        while (secret := await self._store.get("secrets", "links")) is None:
            await self._store.swap("secrets", "links", None, secrets.token_bytes())
        return secret
