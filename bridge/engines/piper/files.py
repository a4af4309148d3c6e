"""Voices by name, in the Hugging Face cache."""

import re
from pathlib import Path

from bridge.errors import SetupError

REPOSITORY = "rhasspy/piper-voices"
NAME = re.compile(r"([a-z]{2,3})_([A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def locale_of(name: str) -> str:
    language, region, _, _ = split_name(name)
    return f"{language}-{region}"


def download(name: str) -> tuple[Path, Path]:
    """The voice's model and its settings. Blocks, and uses the network only for what is missing."""
    model, settings = files_of(name)
    return fetch(name, model), fetch(name, settings)


def is_downloaded(name: str) -> bool:
    return all(map(cached, files_of(name)))


def files_of(name: str) -> tuple[str, str]:
    language, region, speaker, quality = split_name(name)
    model = f"{language}/{language}_{region}/{speaker}/{quality}/{name}.onnx"
    return model, f"{model}.json"


def cached(file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(REPOSITORY, file)
    return Path(found) if isinstance(found, str) else None


def fetch(name: str, file: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return cached(file) or Path(hf_hub_download(REPOSITORY, file, token=False))
    except errors.RemoteEntryNotFoundError:
        raise SetupError(
            f"There is no Piper voice {name}: see https://huggingface.co/{REPOSITORY}"
        ) from None
    except Exception as error:  # the hub's own, its HTTP client's or the disk's: no common base
        cause = error.__cause__ or error
        raise SetupError(f"Can't download the Piper voice {name}: {cause}") from None


def split_name(name: str) -> tuple[str, ...]:
    if not (match := NAME.fullmatch(name)):
        raise SetupError(f"Expected a Piper voice such as en_US-ljspeech-medium, got {name[:80]!r}")
    return match.groups()
