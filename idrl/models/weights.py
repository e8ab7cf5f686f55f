"""Saves and loads weights as safetensors, each file with a format version and its settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import reading, write_atomically

FORMAT = 3


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **facts: object) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(plain, {"idrl": json.dumps({"format": FORMAT, **facts})}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with reading(path, ErrorCode.BAD_MODEL), path.open("rb"), safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["idrl"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise IdrlError(ErrorCode.BAD_MODEL, f"{path} is damaged: {error}") from error
    if facts["format"] > FORMAT:
        raise IdrlError(ErrorCode.BAD_MODEL, f"{path} is from a newer idrl; upgrade idrl")
    return tensors, facts


def halved(module: nn.Module) -> dict[str, Tensor]:
    """The module's state with its matrices in float16. Norms' tiny variances need float32."""
    return {name: t.half() if t.ndim > 1 else t for name, t in module.state_dict().items()}
