import asyncio
import os
import sys
from subprocess import PIPE
from typing import NamedTuple


class Result(NamedTuple):
    code: int
    out: str
    err: str


async def bridge(*arguments, env, stdin=b""):
    """Run the command in a process of its own, while this loop serves the stand-ins."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bridge", *arguments),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env=os.environ | env,
    )
    out, err = await process.communicate(stdin)
    return Result(process.returncode, out.decode(), err.decode())
