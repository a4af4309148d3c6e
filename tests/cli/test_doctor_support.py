"""`bridge doctor` in the test's own loop, which is quicker than a process."""

import os
from typing import NamedTuple
from unittest import mock

import click

from bridge.cli.checkup.configuration import check_settings
from bridge.cli.checkup.examination import examine
from bridge.cli.checkup.report import Report
from bridge.cli.checkup.trial import Trial
from tests.harness import environment

SID = "AC" + "0" * 32
BRIEF = Trial("One two three four.", stacks=(1, 2), first_audio_samples=1, idle_s=0.1)


class Findings(NamedTuple):
    lines: list[str]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def problems(self):
        return [line.removeprefix("problem ") for line in self.lines if line.startswith("problem ")]

    @property
    def problem(self):
        assert len(self.problems) == 1, self.text
        return self.problems[0]


async def checkup(kova=None, trial=None, **given):
    lines = []
    report = Report(lambda line: lines.append(" ".join(click.unstyle(line).split())))
    with mock.patch.dict(os.environ, environment(kova, **{"bridge_first_audio_ms": 9000} | given)):
        settings = check_settings(report)
    if settings:
        await examine(settings, report, trial)
    return Findings(lines)
