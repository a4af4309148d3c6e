"""Tokens that the bridge makes for itself."""

import contextlib
import hmac
import logging
import os
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bridge.errors import SetupError
from bridge.settings.reading import read_text

GUESSABLE_CHARS = 10
HOW_TO_MAKE = 'To make a token: python3 -c "import secrets; print(secrets.token_urlsafe(24))"'

# Set by Heroku, Cloud Run, Fly, Render, Railway and ECS, whose disks don't outlast a deploy.
PLATFORMS = (
    *("DYNO", "K_SERVICE", "FLY_APP_NAME", "RENDER"),
    *("RAILWAY_SERVICE_ID", "ECS_CONTAINER_METADATA_URI_V4"),
)


def why_none_can_be_kept(environ: Mapping[str, str], *, exposed: bool) -> str | None:
    if environ.get("REDIS_URL", "").strip():
        return "instances that share REDIS_URL need the same tokens"
    # A pod that listens only on loopback is someone's workspace, not a deployment.
    for name in (*PLATFORMS, "KUBERNETES_SERVICE_HOST") if exposed else PLATFORMS:
        if environ.get(name):
            return f"on this platform ({name} is set) a generated token is lost at each deploy"
    return None


def warn_if_short(name: str, token: str, guarded: str) -> None:
    if len(token) <= GUESSABLE_CHARS:
        logging.getLogger(__name__).warning(
            "%s is short enough to guess, and whoever has it can %s. %s", name, guarded, HOW_TO_MAKE
        )


def kept_token(path: Path) -> str:
    try:
        if not path.exists():
            # Linking a finished file is atomic, so processes that start together agree on a token.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(24))
                draft.flush()
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
    except OSError as error:
        raise SetupError(f"BRIDGE_DATA_DIR: can't create {path}: {error.strerror}") from None
    if not (token := read_text(path).strip()):
        raise SetupError(f"{path} is empty: delete it, and a new token will be made")
    return token


def derived_key(admin_token: str, purpose: str) -> str:
    """A secret that is good for one purpose, and tells nothing of the token behind it."""
    return hmac.digest(admin_token.encode(), purpose.encode(), "sha256").hex()
