"""The Hugging Face hub. Its client is imported late, as most runs plan without it."""

import json
import re
from pathlib import Path

from vlascope.errors import CheckpointError, HubError

WEIGHTS = re.compile(r"[^/]+\.(safetensors|pt)")  # no code, and no pickled model
_DESCRIPTIONS = re.compile(r"(tokenizer/)?[^/]+\.(json|jinja|model|txt)|policy_[^/]+\.safetensors")


def resolve(repository: str, revision: str | None) -> tuple[Path, tuple[str, ...], str]:
    """Its folder, its files and its commit, once the small files that describe it have been fetched."""
    import huggingface_hub

    try:
        info = huggingface_hub.model_info(repository, revision=revision, timeout=15)
    except Exception as error:  # the client's HTTP library, and so its exceptions, differ between releases
        raise _explained(repository, error) from error
    files = tuple(sorted(file.rfilename for file in info.siblings or ()))
    folder = snapshot(repository, info.sha, [file for file in files if _DESCRIPTIONS.fullmatch(file)])
    return folder, files, str(info.sha)


def cached(repository: str, revision: str | None) -> Path | None:
    import huggingface_hub

    found = huggingface_hub.try_to_load_from_cache(repository, "config.json", revision=revision)
    return Path(found).parent if isinstance(found, str) else None


def download(output: Path, name: str, revision: str, files: tuple[str, ...]) -> None:
    """The rule that runs where there is a network."""
    folder = snapshot(name, revision, [file for file in files if WEIGHTS.fullmatch(file)])
    output.write_text(json.dumps({"name": name, "revision": revision, "folder": str(folder)}))


def snapshot(repository: str, revision: str | None, files: list[str]) -> Path:
    import huggingface_hub

    if not files:
        raise CheckpointError(f"{repository} holds no JSON or safetensors files of a checkpoint.")
    try:
        # By file, because snapshot_download returns an incomplete folder when the hub cannot be reached.
        paths = [huggingface_hub.hf_hub_download(repository, file, revision=revision) for file in files]
    except Exception as error:
        raise _explained(repository, error) from error
    return Path(paths[0]).parents[files[0].count("/")]


def _explained(repository: str, error: Exception) -> HubError:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        cause = f"is gated. Accept its terms at https://huggingface.co/{repository}, then run `hf auth login`"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = "has no such revision on the hub"
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = "is neither a folder here nor on the hub. Check the name; if it is private, run `hf auth login`"
    else:
        cause = (
            f"is not a folder here, and the hub did not give it ({type(error).__name__}: {str(error).strip()[:200]}). "
            "Run where the hub can be reached, or download the checkpoint and give its folder"
        )
    return HubError(f"The checkpoint {repository} {cause}.")
