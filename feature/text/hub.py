"""Finding a pretrained model's files: in a folder, in the Hugging Face cache, or by a download."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medalist.runtime.errors import InputError

SMALL_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
_SETTINGS = ("*.json", "*.txt", "*.model", "*.codes")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_POOLING = "1_Pooling/config.json"
_HUB_SECONDS = 5


def find_model(model: str | Path) -> Path:
    """Return the folder of a model. On its first use it is downloaded, which is announced on standard error.

    Args:
        model: A folder, or a name on the Hugging Face hub.

    Raises:
        InputError: If the model is neither here nor within reach.
    """
    if folder := local_model(model):
        return folder
    files = hub_files(model)
    print(announcement(model, files), file=sys.stderr)
    return download(model, list(files))


def local_model(model: str | Path) -> Path | None:
    """Return the folder of a model that is on this machine, without using the network.

    Args:
        model: A folder, or a name on the Hugging Face hub.
    """
    if (folder := Path(model).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"The folder {folder} has no config.json. Give one that save_pretrained wrote.")
        return folder
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(str(model), "config.json")
    except ValueError:
        raise InputError(f"There is no folder {model}, and that is not a name on the Hugging Face hub.") from None
    return Path(config).parent if isinstance(config, str) and _has_all_weights(Path(config).parent) else None


def model_files(folder: Path) -> list[str]:
    """Return the files in a model's folder that loading it needs, relative to that folder.

    Args:
        folder: As `save_pretrained` writes it.
    """
    return _needed(
        [name for name in (*(path.name for path in folder.iterdir()), _POOLING) if (folder / name).is_file()]
    )


def hub_files(model: str | Path) -> dict[str, int]:
    """Ask the hub which files a model needs, and return their sizes in bytes.

    Args:
        model: A name on the Hugging Face hub.
    """
    from huggingface_hub import model_info

    with reaching(model):
        listed = model_info(str(model), timeout=_HUB_SECONDS, files_metadata=True).siblings or ()
    sizes = {file.rfilename: file.size or 0 for file in listed}
    return {name: sizes[name] for name in _needed(list(sizes))}


def announcement(model: str | Path, files: dict[str, int]) -> str:
    """Return the line that tells the user of a download.

    Args:
        model: A name on the Hugging Face hub.
        files: From `hub_files`.
    """
    size = f" ({megabytes:,} MB)" if (megabytes := round(sum(files.values()) / 1e6)) else ""
    return f"Downloading the pretrained text model {model}{size} from the Hugging Face hub, once."


def download(model: str | Path, files: list[str]) -> Path:
    """Fetch a model into the Hugging Face cache, and return its folder.

    Args:
        model: A name on the Hugging Face hub.
        files: From `hub_files`. The weights come last, so a cached model that has them is whole.
    """
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    with reaching(model):
        paths = {name: hf_hub_download(str(model), name) for name in files}
        return Path(paths["config.json"]).parent


@contextmanager
def reaching(model: str | Path) -> Iterator[None]:
    """Turn any failure to reach the hub into an `InputError`.

    Args:
        model: Its name on the hub.
    """
    try:
        yield
    except Exception as error:  # Each release of the hub's client raises the errors of another HTTP library.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"The model {model} is not on this machine and could not be downloaded ({cause}).") from error


def _needed(names: list[str]) -> list[str]:
    """The settings and the tokenizer, then the weights in one format."""
    top = sorted(name for name in names if "/" not in name or name == _POOLING)
    formats = ([name for name in top if Path(name).match(pattern)] for pattern in _WEIGHTS)
    return [name for name in top if any(map(Path(name).match, _SETTINGS))] + next(filter(None, formats), [])


def _has_all_weights(folder: Path) -> bool:
    shards = [json.loads(index.read_bytes())["weight_map"].values() for index in folder.glob("*.index.json")]
    formats = [["model.safetensors"], ["pytorch_model.bin"], *shards]
    return any(all((folder / name).is_file() for name in names) for names in formats)
