"""An app that streams its replies into a call, token by token, as a language model would."""

import asyncio
import hmac
import json
import os
import uuid
from collections.abc import AsyncIterator

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.http11 import Request, Response

MENU = "Press 1 for a story, or 9 to leave."
STORY = (
    "A lighthouse keeper had a telephone. It never rang. "
    "One stormy night it did, and a whale asked for directions."
)


async def generate(text: str) -> AsyncIterator[str]:
    """Put your model here."""
    for word in text.split():
        await asyncio.sleep(0.03)
        yield f" {word}"


async def converse(bridge: ServerConnection) -> None:
    async def send(type: str, **fields: object) -> None:
        await bridge.send(json.dumps({"type": type, **fields}))

    async def reply(text: str) -> None:
        id = uuid.uuid4().hex  # lets the bridge drop the late tokens of an interrupted reply
        async for token in generate(text):
            await send("text", id=id, token=token)
        await send("text", id=id, token="", last=True)

    # A reply is a task, so that a key is answered at once however slowly the model writes.
    await bridge.recv()  # the `setup` message
    async with asyncio.TaskGroup() as tasks:
        replying = tasks.create_task(reply(MENU))
        async for data in bridge:
            match json.loads(data):
                case {"type": "dtmf", "digit": "9"}:
                    replying.cancel()
                    await reply("Goodbye.")
                    await send("end")
                case {"type": "dtmf"}:
                    replying.cancel()
                    replying = tasks.create_task(reply(f"{STORY} {MENU}"))
                case {"type": "interrupt", "utteranceUntilInterrupt": heard}:
                    print("The caller heard only:", heard)
        replying.cancel()


def listen(port: int, secret: str) -> Server:
    def admit(connection: ServerConnection, request: Request) -> Response | None:
        offered = request.headers.get("Authorization", "")
        if hmac.compare_digest(offered.encode(errors="replace"), f"Bearer {secret}".encode()):
            return None
        return connection.respond(401, "Wrong secret\n")

    return serve(converse, "127.0.0.1", port, process_request=admit)


async def main() -> None:
    async with listen(8002, os.environ["STORIES_SECRET"]) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
