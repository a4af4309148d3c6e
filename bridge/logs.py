"""Logs: readable on a terminal, JSON elsewhere."""

import logging
import re
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from bridge.errors import BridgeError

PHONE_NUMBER = re.compile(r"\+\d{3,}(?=\d{2})")


def mask_numbers(logger: WrappedLogger, level: str, event: EventDict) -> EventDict:
    for name, value in event.items():
        if isinstance(value, str) and "+" in value:
            event[name] = PHONE_NUMBER.sub("+***", value)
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
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries log URLs and bodies below WARNING, so only their warnings get through.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *steps]
        )
    )
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
