"""How far a call has got in its flow, kept so that another stream can go on from there."""

import hashlib

from bridge.calls.flows.checks import sets, uses
from bridge.calls.flows.model import Collect, Flow, Step
from bridge.calls.flows.template import Values
from bridge.calls.plan import Plan, RequestResult


class Progress:
    """All of it is in the plan but the secrets, which last only as long as the stream."""

    def __init__(self, flow: Flow, plan: Plan) -> None:
        self._flow = flow
        self._plan = plan
        self._secrets: dict[str, object] = {}
        self._lost = {
            name: step
            for name, source in plan.secret_steps.items()
            # A call may have been handed over to a newer version of the flow.
            if (step := flow.steps.get(source))
            and isinstance(step.action, Collect)
            and step.action.into == name
        }

    @property
    def values(self) -> Values:
        plan = self._plan
        built_in = {"caller": plan.caller, "called": plan.called, "call_sid": plan.sid}
        return plan.values | self._secrets | built_in

    @property
    def step(self) -> Step:
        return self._flow.steps.get(self._plan.step or "") or self._flow.steps[self._flow.start]

    def move_to(self, name: str) -> None:
        self._plan.step, self._plan.request_result = name, None

    def keep(self, name: str, value: object) -> None:
        self._secrets.pop(name, None)
        self._plan.secret_steps.pop(name, None)
        self._plan.values[name] = value

    def keep_secret(self, name: str, value: str, source: Step) -> None:
        self._plan.values.pop(name, None)
        self._plan.secret_steps[name] = source.name
        self._secrets[name] = value

    def begin_post(self) -> str:
        """The idempotency key of this visit to the step.

        It is derived and not drawn, so it is the same after a crash that lost the latest saves.
        """
        plan, step = self._plan, self.step.name
        plan.secrets_since_post.clear()
        visit = f"{plan.sid}\n{plan.run}\n{step}\n{plan.requests_ended.get(step, 0)}"
        return hashlib.sha256(visit.encode()).hexdigest()[:32]

    def end_request(self, result: RequestResult) -> None:
        plan, step = self._plan, self.step.name
        plan.request_result = result
        plan.requests_ended[step] = plan.requests_ended.get(step, 0) + 1

    def next_lost(self) -> Step | None:
        """The step of the earliest secret that an earlier stream had and this one needs.

        Each is given only once.
        """
        earliest, in_prompts = None, set[str]()
        for name, source in reversed(self._lost.items()):
            if name in in_prompts or self._needs(name):
                earliest = name
                in_prompts |= said(source)
        return self._lost.pop(earliest) if earliest else None

    def _needs(self, name: str) -> bool:
        step = self.step
        if (result := self._plan.request_result) is None:
            return is_used_from(self._flow, step.name, name)
        coming = step.next if result == "done" else step.otherwise
        return name in said(step) or bool(coming and is_used_from(self._flow, coming, name))


def said(step: Step) -> frozenset[str]:
    return step.say.names if step.say else frozenset()


def is_used_from(flow: Flow, start: str, variable: str) -> bool:
    """Whether some path from `start` uses the variable before setting it."""
    pending, seen = [start], {start}
    while pending:
        step = flow.steps[pending.pop()]
        if any(name == variable for name, _ in uses(step)):
            return True
        for label, target in step.exits:
            if target not in seen and (label == "otherwise" or sets(step) != variable):
                seen.add(target)
                pending.append(target)
    return False
