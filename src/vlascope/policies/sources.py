"""Where a checkpoint's files are: in the package, in a folder, or on the Hugging Face hub."""

import dataclasses
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlascope.bundle import BUNDLE
from vlascope.digests import digest
from vlascope.errors import CheckpointError, HubError
from vlascope.policies import hub
from vlascope.store.atomic import completed

BUNDLED = BUNDLE / "resources"
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path
    files: tuple[str, ...]  # a hub checkpoint's weights are listed before they are downloaded
    revision: str | None = None  # the hub's commit
    unreachable: str | None = None  # why the files were listed from the hub's cache, which may lack some

    def path(self, file: str) -> Path:
        if file not in self.files and self.unreachable:
            raise HubError(self.unreachable)
        if file not in self.files:
            raise CheckpointError(f"The checkpoint {self.name} lacks {file}. Copy or download all of its files.")
        return self.folder / file

    def read_json(self, file: str) -> dict[str, Any]:
        try:
            return json.loads(self.path(file).read_bytes())
        except (ValueError, OSError) as error:
            raise CheckpointError(
                f"{self.folder / file} cannot be read ({error}). Copy or download it again."
            ) from error

    def weight_bytes(self) -> int:
        """0 until a hub checkpoint has been downloaded."""
        paths = [self.folder / file for file in self.files if hub.WEIGHTS.fullmatch(file)]
        return sum(path.stat().st_size for path in paths) if all(map(Path.exists, paths)) else 0

    def shards(self) -> list[Path]:
        index = "model.safetensors.index.json"
        names = self.read_json(index)["weight_map"].values() if index in self.files else ["model.safetensors"]
        return [self.path(name) for name in sorted(set(names))]


@dataclass(frozen=True)
class Locator:
    locks: Path | None = None  # here a hub name keeps the revision that it first resolved to
    online: bool = True

    def __call__(self, name: str) -> Source:
        """Of a hub checkpoint, this fetches only the small files that describe it."""
        bundled = {folder.name: folder for folder in sorted(BUNDLED.glob("*/"))}
        folder = bundled.get(name, Path(name).expanduser())
        if folder.is_dir():
            return Source(name, folder.resolve(), _listing(folder))
        hub_name = _HUB_NAME.fullmatch(name)
        if not hub_name:
            raise CheckpointError(
                f"There is no checkpoint {name!r}: {folder.absolute()} is not a folder. Give the folder that holds "
                f"config.json, a hub name such as openvla/openvla-7b, or a bundled name: {', '.join(bundled)}."
            )
        repository, revision = hub_name.groups()
        lock = self.locks and self.locks / f"{repository.replace('/', '--')}-{digest(name)[:8]}.json"
        if lock and lock.is_file():
            locked = json.loads(lock.read_text())
            source = Source(repository, Path(locked["folder"]), tuple(locked["files"]), locked["revision"])
            if source.folder.is_dir():
                return source
            revision = source.revision  # the hub's cache was emptied
        try:
            if not self.online:
                raise HubError(f"{name} has not been resolved. Start Snakemake where the hub can be reached.")
            source = Source(repository, *hub.resolve(repository, revision))
        except HubError as error:
            return _from_cache(repository, revision, error)
        if lock:
            with completed(lock) as partial:
                partial.write_text(json.dumps(dataclasses.asdict(source), default=str, indent=1))
        return source


def download_weights(source: Source) -> None:
    if missing := [
        file for file in source.files if hub.WEIGHTS.fullmatch(file) and not (source.folder / file).exists()
    ]:
        hub.snapshot(source.name, source.revision, missing)


def _from_cache(repository: str, revision: str | None, problem: HubError) -> Source:
    if (folder := hub.cached(repository, revision)) is None:
        raise problem
    return Source(repository, folder, _listing(folder), folder.name, str(problem))


def _listing(folder: Path) -> tuple[str, ...]:
    paths = [*folder.iterdir(), *folder.glob("tokenizer/*")]  # where LeRobot saves one
    return tuple(sorted(str(path.relative_to(folder)) for path in paths if path.is_file()))
