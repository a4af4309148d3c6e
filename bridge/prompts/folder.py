"""A folder of prompt files, and the manifest that says what each was made from. It all blocks."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from bridge.errors import SetupError
from bridge.speech.files import replacing

MANIFEST = "manifest.json"
VERSION = 1


class Made(msgspec.Struct, frozen=True):
    name: str
    text: str
    voice: str
    format: str
    seconds: float
    recipe: str  # a digest of everything that affects the sound
    sha256: str


class Versioned(msgspec.Struct):
    version: int


class Manifest(Versioned):
    files: dict[str, Made]


class Folder:
    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        """With `overwrite`, files that the manifest doesn't list may be replaced too."""
        self._root = Path(os.path.realpath(path))
        self._overwrite = overwrite
        make_folder(self._root)
        self._files = read_manifest(self._root / MANIFEST)
        self.save()  # a folder that can't be written is found before anything is paid for

    def save(self) -> None:
        manifest = msgspec.json.encode(Manifest(VERSION, self._files.copy()), order="deterministic")
        with replacing(self._root / MANIFEST) as file:
            file.write(msgspec.json.format(manifest) + b"\n")

    def holds(self, file: str, recipe: str, format: str) -> bool:
        """Whether the file was made this way, and has not been touched since."""
        path, made = self._path(file), self._files.get(file)
        if made is None or (made.recipe, made.format) != (recipe, format):
            return False
        return digest_of(path) == made.sha256

    def write(self, file: str, data: bytes, made: Made) -> bool:
        """Return whether the file changed."""
        path = self._path(file)
        present = digest_of(path)
        if changed := present != made.sha256:
            if present and file not in self._files and not self._overwrite:
                raise SetupError(
                    f"{path} is not in the manifest, so it may be a recording of yours:"
                    " move it, or pass --overwrite"
                )
            make_folder(path.parent)
            with replacing(path) as draft:
                draft.write(data)
        self._files[file] = made
        return changed

    def outdated(self, recipes: Mapping[str, str]) -> list[str]:
        """Files of earlier runs that don't say what `recipes` now has under their names."""
        return [
            file
            for file, made in self._files.items()
            if recipes.get(made.name) != made.recipe and os.path.exists(self._root / file)
        ]

    def _path(self, file: str) -> Path:
        # A link in the last place is safe, since it is replaced and not written through.
        path = self._root / file
        if not Path(os.path.realpath(path.parent)).is_relative_to(self._root):
            raise SetupError(f"{path.parent} leads outside the output folder")
        return path


def digest_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}") from None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Can't create {path}: {error.strerror}") from None


def read_manifest(path: Path) -> dict[str, Made]:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=Versioned).version > VERSION:
            raise SetupError(f"{path} was written by a newer bridge: upgrade the bridge")
        return msgspec.json.decode(data, type=Manifest).files
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SetupError(f"{path} is not a manifest of prompts ({error}): move it away") from None
