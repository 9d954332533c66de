"""A training's progress, and the file that it resumes from."""

import logging
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch

from lymphstage.networks.tensor_files import Tensors
from lymphstage.storage import atomic, check_format, format_of
from lymphstage.training.schedule import Schedule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epoch:
    epoch: int
    last_rate: float
    loss: float
    validation_loss: float
    validation_accuracy: float
    best: bool
    seconds: float


@dataclass
class Progress:
    """All that the next step depends on. There is no random state: each batch is seeded by its position."""

    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    schedule: Schedule
    # The first three are of the current epoch.
    summed_loss: torch.Tensor
    steps: int = 0
    started: float = field(default_factory=time.monotonic)
    best_state: Tensors = field(default_factory=dict)
    history: list[Epoch] = field(default_factory=list)


class Checkpoint:
    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self._every_seconds = path, every_seconds
        self._saved = time.monotonic()

    def save_if_due(self, progress: Progress) -> None:
        if time.monotonic() - self._saved < self._every_seconds:
            return
        state = {
            "format": format_of("checkpoint"),
            "network": progress.network.state_dict(),
            "optimiser": progress.optimiser.state_dict(),
            "schedule": {name: value for name, value in vars(progress.schedule).items() if name != "settings"},
            "summed_loss": progress.summed_loss.item(),
            "steps": progress.steps,
            "seconds": time.monotonic() - progress.started,
            "best_state": progress.best_state,
            "history": list(map(asdict, progress.history)),
        }
        with atomic(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)
        self._saved = time.monotonic()

    def restore(self, progress: Progress) -> None:
        if not self.path.exists():
            return
        state = torch.load(self.path, "cpu", weights_only=True)
        check_format(self.path, "checkpoint", state["format"])
        progress.network.load_state_dict(state["network"])
        progress.optimiser.load_state_dict(state["optimiser"])
        vars(progress.schedule).update(state["schedule"])
        progress.summed_loss.fill_(state["summed_loss"])
        progress.steps, progress.started = state["steps"], time.monotonic() - state["seconds"]
        progress.best_state, progress.history = state["best_state"], [Epoch(**each) for each in state["history"]]
        log.info("Resuming at step %d of epoch %d", progress.steps, progress.schedule.epochs + 1)
