"""Reads settings as people write them, and says what is wrong with them."""

import contextlib
import io
import re
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from dotenv.parser import parse_stream

from bridge.errors import SetupError

T = TypeVar("T")

# Any other path may be the prefix under which a proxy serves the bridge.
WITH_ROUTE = re.compile(
    r"(?P<base>https?://[^/?#\s]+(/[^?#\s]*?)??)/+"
    r"(twilio/(voice|stream|action|answer|status)|v1/(tts|calls)(/[^?#]*)?"
    r"|v1|console|healthz|readyz|metrics)/*([?#].*)?",
    re.IGNORECASE,
)


def split_keys(keys: str) -> list[str]:
    return list(dict.fromkeys(keys.replace(",", " ").split()))


def origin(name: str, url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if whole and not re.search(r"[\s?#]", url):
            return parts.geturl().rstrip("/")
    raise SetupError(f"{name} must be an origin such as https://example.com")


def check_no_route(name: str, url: str) -> None:
    if pasted := WITH_ROUTE.fullmatch(url):
        base = re.sub(r"//[^/]*@", "//", pasted["base"])  # a password stays out of the logs
        raise SetupError(f"{name} ends with a route, which the bridge adds itself: write {base}")


def check_literal(name: str, value: str) -> None:
    """Docker's and Kubernetes' env files keep quotes, and only a shell expands variables."""
    if value[0] in "\"'`“”„‘’«":
        raise SetupError(f"{name} begins with a quotation mark: write the value without any")
    if name.endswith(("_TOKEN", "_KEY")) and not value.isascii():
        raise SetupError(f"{name} has a character that is not ASCII, which no header can carry")
    if "\n" in value and "=" in value:
        raise SetupError(f"{name} runs over several lines: close its quotes")
    if re.search(r"\$\{\w+\}|^\$[A-Z_]+\b", value):
        raise SetupError(f"{name} names another variable, which is not expanded: write its value")


def convert(value: object, kind: type[T], source: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"{source}: {error}") from None


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.exists() or path.is_dir():  # a virtual environment may have this name
        return {}
    values = {}
    for key, value, (text, line), broken in parse_stream(io.StringIO(read_text(path))):
        if key and value is not None and re.fullmatch(r"[\w.-]+", key, re.ASCII):
            values[key.upper()] = value
        elif key or broken:
            line += text.removesuffix(text.lstrip()).count("\n")  # blank lines before it
            raise SetupError(f"{path}, line {line}: expected NAME=value, with any quote closed")
    return values


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}: save it as UTF-8") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
