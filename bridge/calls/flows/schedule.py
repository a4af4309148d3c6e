"""Opening hours as they are written on a door."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from bridge.calls.flows.document import Node, repeated
from bridge.calls.flows.fields import entries, items, text
from bridge.calls.flows.model import DAY_MINUTES, Span
from bridge.calls.flows.problems import Problem, Problems, shown

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_GROUPS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
TIME_WORDS = {"noon": "12pm", "midnight": "12am"}
THROUGH = re.compile(r"[-–—]| to ")
CLOCK = re.compile(
    r"(?P<hour>[0-9]{1,2})(?:[:.](?P<minute>[0-5][0-9]))? ?(?:(?P<half>[ap])\.?m\.?)?"
)
EARLIEST_BARE_HOUR = 7  # `1-5` is more likely an afternoon than a night


def time_zone(node: Node, problems: Problems) -> ZoneInfo:
    name = text(node)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError, ImportError):
        zones = zone_names()
    if zone := zones.get(name.casefold().replace(" ", "_")):
        return ZoneInfo(zone)
    problems.unknown(node.line, "time zone", name, zones.values(), "write it like America/New_York")
    return ZoneInfo("UTC")


@cache
def zone_names() -> Mapping[str, str]:
    return {zone.casefold(): zone for zone in sorted(available_timezones())}


def week(node: Node, problems: Problems) -> tuple[Span, ...]:
    spans: list[Span] = []
    lines: dict[int, int] = {}
    for days, times in entries(node).items():
        with problems.noted():
            ranges = {minutes(item) for item in items(times) if text(item).casefold() != "closed"}
            for day in weekdays(days, times.line):
                if day in lines:
                    raise Problem(times.line, repeated(DAYS[day], lines[day]))
                lines[day] = times.line
                spans += (Span(day, start, end) for start, end in sorted(ranges))
    return tuple(spans)


def holidays(node: Node) -> frozenset[date]:
    return frozenset(map(calendar_date, items(node)))


def calendar_date(node: Node) -> date:
    try:
        return date.fromisoformat(text(node))
    except ValueError:
        cause = f"expected a date as year-month-day, such as 2030-12-25, not {shown(text(node))}"
        raise Problem(node.line, cause) from None


def weekdays(written: str, line: int) -> list[int]:
    days: list[int] = []
    for group in map(str.strip, written.casefold().split(",")):
        ends = [
            weekday(end.strip(), line) for end in THROUGH.split(DAY_GROUPS.get(group, group), 1)
        ]
        days += ((ends[0] + offset) % 7 for offset in range((ends[-1] - ends[0]) % 7 + 1))
    return days


def weekday(word: str, line: int) -> int:
    for number, name in enumerate(DAYS):
        if len(word) >= 2 and name.startswith(word.rstrip(".") or word):
            return number
    raise Problem(line, f"expected days such as mon, mon-fri or daily, not {shown(word)}")


def minutes(node: Node) -> tuple[int, int]:
    written = text(node).casefold()
    if written == "all day":
        return 0, DAY_MINUTES
    ends = map(str.strip, THROUGH.split(written))
    match [CLOCK.fullmatch(TIME_WORDS.get(end, end)) for end in ends]:
        case [re.Match() as first, re.Match() as last]:
            start, end = minute_of_day(first, node.line), minute_of_day(last, node.line)
        case _:
            wanted = "9:00-17:30, 9am-5:30pm, all day or closed"
            raise Problem(node.line, f"expected times such as {wanted}, not {shown(written)}")
    if not is_clear(first, last, runs_forward=start < end):
        raise Problem(node.line, f"{shown(written)} is ambiguous: write 9am-5pm or 09:00-17:00")
    if start in (end, DAY_MINUTES):
        raise Problem(
            node.line, f"{shown(written)} is no range of time: for 24 hours, write all day"
        )
    return start, end if end > start else end + DAY_MINUTES


def is_clear(first: re.Match[str], last: re.Match[str], runs_forward: bool) -> bool:
    def fixed(clock: re.Match[str]) -> bool:
        return bool(clock["half"]) or clock["hour"][0] == "0" or int(clock["hour"]) > 12

    if fixed(first):
        return fixed(last) or runs_forward or int(first["hour"]) > 12  # not 09:00-5:00
    if last["half"] == "p" and int(first["hour"]) < int(last["hour"]) < 12:  # 7-9pm
        return False
    if fixed(last) and not last["half"]:  # a 24-hour clock
        return True
    return runs_forward and int(first["hour"]) >= EARLIEST_BARE_HOUR


def minute_of_day(clock: re.Match[str], line: int) -> int:
    hour, half = int(clock["hour"]), clock["half"]
    minute = (hour % 12 + 12 * (half == "p") if half else hour) * 60 + int(clock["minute"] or 0)
    if minute > DAY_MINUTES or (half and not 1 <= hour <= 12):
        raise Problem(line, f"{shown(clock[0])} is not a time of day")
    return minute
