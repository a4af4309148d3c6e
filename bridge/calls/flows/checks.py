"""What only shows in a flow as a whole. Nothing here recurses, so a chain may be of any length."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

from bridge.calls.flows.model import (
    BUILT_IN,
    ENV,
    Body,
    Branch,
    Collect,
    Flow,
    Menu,
    Request,
    Step,
    Transfer,
)
from bridge.calls.flows.problems import Problems, shown
from bridge.calls.flows.template import Template
from bridge.errors import InputError


def check_voices(flow: Flow, resolve: Callable[[str], object]) -> None:
    problems = Problems(flow.path)
    note_unknown_voices(flow, resolve, problems)
    problems.refuse_any()


def note_unknown_voices(flow: Flow, resolve: Callable[[str], object], problems: Problems) -> None:
    for voice, line in flow.voice_lines.items():
        try:
            resolve(voice)
        except InputError as error:
            problems.add(line, f"voice: {error}")


def check_environment(flow: Flow, environ: Mapping[str, str]) -> None:
    problems = Problems(flow.path)
    for step in flow.steps.values():
        for name in sorted(step.action.env_names) if isinstance(step.action, Request) else ():
            if not environ.get(name):
                problems.add(step.line, f"a header needs the setting {name}, which is not set")
    problems.refuse_any()


def check_paths(flow: Flow, problems: Problems) -> None:
    sources = (sets(step) for step in flow.steps.values())
    names = dict.fromkeys([*sorted(BUILT_IN | flow.variables), *filter(None, sources)])
    bits = {name: 1 << index for index, name in enumerate(names)}
    certain = certain_variables(flow, bits)
    for step in flow.steps.values():
        if step.name not in certain and flow.start in flow.steps:
            cause = f"step {shown(step.name)} is unreachable: no path leads to it from the start"
            problems.add(step.line, cause)
        check_variables(step, bits, certain.get(step.name, -1), problems)
    check_loops(flow, problems)


def certain_variables(flow: Flow, bits: Mapping[str, int]) -> dict[str, int]:
    """For each reachable step, the variables that are set on every path to it, as a bit set."""
    certain = {flow.start: sum(bits[name] for name in BUILT_IN | flow.variables)}
    pending, queued = deque([flow.start]), {flow.start}
    while pending:
        queued.remove(name := pending.popleft())
        if not (step := flow.steps.get(name)):
            continue
        for label, target in step.exits:
            gained = 0 if label == "otherwise" else bits.get(sets(step), 0)
            narrowed = (certain[name] | gained) & certain.get(target, -1)
            if narrowed != certain.get(target):
                certain[target] = narrowed
                if target not in queued:
                    queued.add(target)
                    pending.append(target)
    return certain


def check_variables(step: Step, bits: Mapping[str, int], certain: int, problems: Problems) -> None:
    for name, line in uses(step):
        if name == ENV:
            problems.add(line, "{env.NAME} may be used only in the headers of a request")
        elif name not in bits:
            hint = "set it with `into`, or list it under `variables`"
            problems.unknown(line, "variable", name, bits, hint)
        elif not bits[name] & certain:
            problems.add(line, f"variable {shown(name)} is not set on every path to this step")


def check_loops(flow: Flow, problems: Problems) -> None:
    """A depth-first search among the steps that don't wait, for an exit back into its own trail."""
    unseen = {
        name: step
        for name, step in flow.steps.items()
        if not isinstance(step.action, Menu | Collect)
    }
    for root in list(unseen):
        trail = {root: iter(unseen.pop(root).exits)} if root in unseen else {}
        while trail:
            name, exits = trail.popitem()
            for _, target in exits:
                if target in trail or target == name:
                    problems.add(
                        flow.steps[name].line,
                        f"a loop with no wait: step {shown(name)} leads back to {shown(target)} "
                        "with no `keys` or `collect` on the way",
                    )
                elif target in unseen:
                    trail[name], trail[target] = exits, iter(unseen.pop(target).exits)
                    break


def sets(step: Step) -> str:
    return (step.action.into or "") if isinstance(step.action, Collect | Request) else ""


def uses(step: Step) -> Iterator[tuple[str, int]]:
    """Each variable that the step needs, with its line."""
    used: list[Body] = [step.say]
    match step.action:
        case Branch(value=value) | Transfer(number=value):
            used.append(value)
        case Request() as request:
            used += request.url, request.body
            for header in request.headers.values():
                yield from ((name, header.line) for name in sorted(header.names - {ENV}))
    while used:
        match item := used.pop():
            case Template():
                yield from ((name, item.line) for name in sorted(item.names))
            case Mapping():
                used += item.values()
            case list():
                used += item
