"""Flow files in, checked flows out."""

from pathlib import Path

from bridge import limits
from bridge.calls.flows.checks import check_paths
from bridge.calls.flows.document import Node, parse_document, repeated
from bridge.calls.flows.fields import Fields, entries, items, phone, variable
from bridge.calls.flows.model import Flow
from bridge.calls.flows.problems import FlowError, Problem, Problems
from bridge.calls.flows.source import read_source
from bridge.calls.flows.steps import StepReader

FLOW_KEYS = ("voice", "start", "fallback", "variables", "steps")
SUFFIXES = (".yaml", ".yml")


def load_flow(path: Path) -> Flow:
    problems = Problems(path)
    flow = draft_flow(problems)
    if flow is None or problems.found:
        raise FlowError(problems.messages())
    return flow


def load_flows(folder: Path) -> dict[str, Flow]:
    flows, messages = {}, []
    for path in flow_files(folder):
        try:
            flows[path.stem] = load_flow(path)
        except FlowError as error:
            messages += error.problems
    if messages:
        raise FlowError(messages)
    return flows


def flow_files(folder: Path) -> list[Path]:
    try:
        listed = sorted(folder.iterdir())
    except OSError as error:
        raise FlowError([f"{folder}: can't read the folder of flows: {error.strerror}"]) from None
    files: dict[str, Path] = {}
    for path in listed:
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            if path.stem in files:
                raise FlowError([f"{path}:1: {files[path.stem].name} is a flow of the same name"])
            files[path.stem] = path
    return list(files.values())


def draft_flow(problems: Problems) -> Flow | None:
    """As much of the file as can be read. It is fit to run only if no problem was noted."""
    with problems.noted():
        root = parse_document(read_source(problems.path, limits.FLOW_BYTES), problems)
        fields = Fields(root, "a flow", FLOW_KEYS, problems)
        if nodes := fields.require("steps", step_nodes, None):
            reader = StepReader(nodes, problems)
            flow = Flow(
                name=problems.path.stem,
                path=problems.path,
                voice=fields.get("voice", reader.voice, None),
                start=fields.get("start", reader.target, next(iter(nodes))),
                fallback=fields.get("fallback", phone, None),
                variables=fields.get("variables", variables, Flow.variables),
                steps={name: reader.step(name, node) for name, node in nodes.items()},
                voice_lines=reader.voice_lines,
            )
            check_paths(flow, problems)
            return flow
    return None


def step_nodes(node: Node) -> dict[str, Node]:
    lines: dict[str, int] = {}
    for name, step in entries(node).items():
        if not name.strip() or not name.isprintable():
            raise Problem(step.line, "a step needs a name on one line")
        if name.casefold() in lines:
            raise Problem(step.line, repeated(name, lines[name.casefold()]))
        lines[name.casefold()] = step.line
    return entries(node)


def variables(node: Node) -> frozenset[str]:
    return frozenset(map(variable, items(node)))
