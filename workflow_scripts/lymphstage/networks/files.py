"""The tensors in a model folder, as safetensors: opening them runs no code."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from lymphstage.errors import InputError
from lymphstage.networks.densenet import DenseNet
from lymphstage.project.model_folder import ModelFolder
from lymphstage.storage import atomic, check_format, format_of

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Task:
    """What a network learnt: its weights then, and how much each of them mattered."""

    anchor: Tensors
    fisher: Tensors

    @property
    def key(self) -> str:
        return hashlib.sha256(save(_packed(self.anchor))).hexdigest()[:16]


def distinct(tasks: Iterable[Task]) -> list[Task]:
    return list({task.key: task for task in tasks}.values())


def save_network(folder: ModelFolder, network: DenseNet) -> None:
    _save(folder.weights, "model", network.state_dict())


def load_network(folder: ModelFolder) -> DenseNet:
    network = DenseNet(folder.read_card().network)
    network.load_state_dict(_load(folder.weights, "model"))
    return network.eval()


def save_tasks(folder: ModelFolder, tasks: list[Task]) -> None:
    tensors = {
        f"{index}/{part}/{name}": tensor
        for index, task in enumerate(tasks)
        for part, named in vars(task).items()
        for name, tensor in named.items()
    }
    _save(folder.fisher, "fisher", tensors)


def load_tasks(folder: ModelFolder) -> list[Task]:
    """Return the tasks of a model's ancestors, and last its own."""
    parts: dict[int, dict[str, Tensors]] = defaultdict(lambda: defaultdict(dict))
    for key, tensor in _load(folder.fisher, "fisher").items():
        index, part, name = key.split("/")
        parts[int(index)][part][name] = tensor
    return [Task(**parts[index]) for index in sorted(parts)]


def _packed(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _save(path: Path, kind: str, tensors: Tensors) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save(_packed(tensors), {"format": format_of(kind)}))


def _load(path: Path, kind: str) -> Tensors:
    try:
        with safe_open(path, "pt") as file:
            check_format(path, kind, (file.metadata() or {}).get("format"))
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from error
