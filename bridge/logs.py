"""Logs: readable on a terminal, JSON elsewhere."""

import logging
import re
import sys
import traceback
import warnings
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from bridge.errors import BridgeError

# All but the last two digits. Each mark may be URL-encoded, and a SIP address needs no plus.
PHONE_NUMBER = re.compile(
    r"(\+|%(?:25)?2B|(?:sips?|tel)(?::|%3A))\(?\d(?:(?:[ ().-]|%20){0,2}+\d){2,}(?=[ .-]?\d\d)",
    re.IGNORECASE,
)
PARTIES = ("caller", "called", "to")  # fields in which any digits are a number
PARTY_DIGITS = re.compile(r"\d+(?=\d\d)")
OPENING_WORDS = re.compile(r"(?:[\w %,.-]|\b'\b)*")


def mask_numbers(logger: WrappedLogger, level: str, event: EventDict) -> EventDict:
    for name, value in event.items():
        if isinstance(value, str):
            value = PHONE_NUMBER.sub(r"\1***", value)
            event[name] = PARTY_DIGITS.sub("***", value) if name in PARTIES else value
    return event


def describe_crash(logger: WrappedLogger, level: str, event: EventDict) -> EventDict:
    """Give an exception's type and place. Its message may quote a key or a caller's text."""
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, BaseException):
        cause = f": {error}" if isinstance(error, BridgeError) else ""
        place = "".join(traceback.format_tb(error.__traceback__))
        event["exception"] = f"{place}{type(error).__name__}{cause}"
    return event


def drop_library_values(logger: WrappedLogger, level: str, event: EventDict) -> EventDict:
    """Libraries quote URLs, arguments and errors. Keep what comes before, and the place."""
    record: logging.LogRecord = event["_record"]
    if record.name.partition(".")[0] != "bridge":
        opening = isinstance(record.msg, str) and OPENING_WORDS.match(record.msg)
        event["event"] = (opening and opening[0].strip()) or "a library complained"
        event["source"] = f"{record.name}, {record.filename}:{record.lineno}"
    return event


def log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: object
) -> None:
    structlog.get_logger().warning(category.__name__, source=f"{filename}:{lineno}")


class Stderr:
    """A full disk or a closed pipe must cost the line, and not the call that was logging it."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(f"{line}\n")

    debug = info = warning = error = critical = exception = msg


def configure(level: int = logging.INFO) -> None:
    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        describe_crash,
        mask_numbers,
    ]
    if sys.stderr.isatty():
        steps += [structlog.processors.TimeStamper("%H:%M:%S", utc=False)]
        steps += [structlog.dev.ConsoleRenderer(sort_keys=False)]
    else:
        steps += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=steps,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: Stderr(),
        cache_logger_on_first_use=True,
    )
    # Libraries log URLs and bodies below WARNING, so only their warnings get through.
    handler = logging.StreamHandler()
    handler.setLevel(max(level, logging.WARNING))  # some set a lower level on their own logger
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[drop_library_values],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *steps],
        )
    )
    logging.basicConfig(level=handler.level, handlers=[handler], force=True)
    warnings.showwarning = log_warning  # type: ignore[assignment]
