"""A model folder: all that is needed to apply a detector, or to adapt it. It names no patient, slide or path."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from lymphstage.errors import InputError
from lymphstage.project.settings import AugmentationSettings, NetworkSettings, TrainingSettings
from lymphstage.storage import read_json, write_json


class ModelCard(BaseModel):
    network: NetworkSettings
    training: TrainingSettings
    augmentation: AugmentationSettings
    datasets: tuple[str, ...]
    # Of the training and validation slides of this model and of its ancestors.
    slide_fingerprints: tuple[str, ...]
    package_versions: dict[str, str]


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def card(self) -> Path:
        return self.path / "model.json"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def fisher(self) -> Path:
        return self.path / "fisher.safetensors"

    @property
    def stager(self) -> Path:
        return self.path / "stager.skops"

    def read_card(self) -> ModelCard:
        try:
            return ModelCard(**read_json(self.card, "model"))
        except ValidationError as error:
            raise InputError(f"{self.card} is damaged: {error}") from error

    def write_card(self, card: ModelCard) -> None:
        write_json(self.card, "model", card.model_dump(mode="json"))
