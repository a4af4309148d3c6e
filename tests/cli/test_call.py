from pathlib import Path

from tests.cli.process import bridge
from tests.harness import environment, running_bridge


async def test_a_flow_is_walked_with_its_variables(kova):
    Path("flows").mkdir()
    Path("flows/greet.yaml").write_text(
        'variables: [name]\nsteps:\n  hi: {say: "Hi {name}.", keys: {1: bye}}\n  bye: {say: Bye.}'
    )
    async with running_bridge(kova, bridge_flows="flows", bridge_first_audio_ms=10_000) as server:
        call = "call", "--url", server.url, "--flow", "greet", "--keys", "1"
        result = await bridge(*call, "--var", "name=Ada", env=environment())
        malformed = await bridge(*call, "--var", "Ada", env=environment())
    assert result.out.startswith("bridge: Hi Ada.\ncaller: 1\nbridge: Bye.\n")
    assert (malformed.code, "NAME=VALUE" in malformed.err) == (2, True)
