from bridge.settings import Settings
from bridge.store.base import Store
from bridge.store.sqlite import SQLiteStore


async def open_store(settings: Settings) -> Store:
    if settings.redis_url:
        from bridge.store.redis import RedisStore  # slow to import

        return await RedisStore.open(settings.redis_url)
    return await SQLiteStore.open(settings.data_path / "bridge.sqlite3")
