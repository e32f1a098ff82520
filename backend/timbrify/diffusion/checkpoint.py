"""A model in one safetensors file: fp16 weights, with its kind, its JSON config and a format version inside."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from timbrify.errors import InputError
from timbrify.whole_files import whole_file

FORMAT_VERSION = 1
WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"


def save_checkpoint(path: Path, kind: str, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
    """Write all of the file or none of it. Integer tensors keep their type."""
    stored = {name: (w.half() if w.is_floating_point() else w).cpu().contiguous() for name, w in weights.items()}
    if broken := [name for name, w in stored.items() if not w.isfinite().all()]:
        raise ValueError(f"weights are not finite in fp16: {', '.join(broken)}")
    header = json.dumps({"version": FORMAT_VERSION, "kind": kind, "config": config}, separators=(",", ":"))
    with whole_file(path) as partial:
        partial.write_bytes(save(stored, {"timbrify": header}))


def load_checkpoint(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The config, and the weights on the CPU with floats as float32."""
    config = load_config(path, kind)
    return config, {name: w.float() if w.is_floating_point() else w for name, w in load_file(path).items()}


def load_config(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"there is no {kind} model at {path}")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["timbrify"])
            version, found, config = header["version"], header["kind"], header["config"]
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a timbrify model ({error})") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; this timbrify reads version {FORMAT_VERSION}")
    if found != kind:
        raise InputError(f"{path} holds the {found} model, not the {kind} model")
    return config
