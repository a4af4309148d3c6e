from pathlib import Path

from click.testing import CliRunner

from bridge.cli import main

GOOD = "steps:\n  a:\n    say: Hi.\n"


def check(*arguments, **env):
    return CliRunner().invoke(main, ["check", *arguments], env=env)


def test_it_checks_the_folder_of_flows_by_default():
    Path("a.yaml").write_text(GOOD)
    result = check(BRIDGE_FLOWS=".")
    assert (result.exit_code, result.stdout) == (0, "a.yaml: ok\n")
    assert "set BRIDGE_FLOWS" in check().stderr


def test_a_broken_flow_fails_and_the_others_are_still_drawn():
    Path("a.yaml").write_text(GOOD)
    Path("b.yaml").write_text(GOOD + "    next: gone\n")
    result = check(".", "--mermaid")
    assert result.exit_code == 1
    assert result.stderr == "b.yaml:4: unknown step `gone`\n"
    assert result.stdout.startswith("flowchart TD\n")


def test_an_empty_folder_is_no_success():
    assert check(".").exit_code == 1


def test_an_unknown_voice_is_reported_with_the_other_problems():
    Path("a.yaml").write_text(GOOD + "    voice: nobody\n    next: gone\n")
    voice, step = check("a.yaml").stderr.splitlines()
    assert voice.startswith("a.yaml:4: voice: ")
    assert step == "a.yaml:5: unknown step `gone`"
