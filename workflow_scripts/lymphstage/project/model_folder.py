"""A model folder: all that is needed to apply a detector, or to adapt it. It names no patient, slide or path."""

import filecmp
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from lymphstage.errors import DamagedError, InputError
from lymphstage.project.hashes import fingerprint, key_of
from lymphstage.project.kinds import OTHER_TOOL
from lymphstage.project.settings import Application, AugmentationSettings, NetworkSettings, TrainingSettings
from lymphstage.storage import copy_file, link_file, read_json, write_json


class Origin(BaseModel):
    """The published classifier that a model was imported from. What its files do not state is None."""

    format: str
    name: str | None
    licence: str | None


class ModelCard(BaseModel):
    network: NetworkSettings
    # A head has neither, and how an imported model was trained is not known.
    training: TrainingSettings | None
    augmentation: AugmentationSettings | None
    datasets: tuple[str, ...]
    # Of the training and validation slides of this model and of its ancestors.
    slide_fingerprints: tuple[str, ...]
    package_versions: dict[str, str]
    imported_from: Origin | None = None

    def save(self, path: Path) -> None:
        write_json(path, "model", self.model_dump(mode="json"))

    @staticmethod
    def load(path: Path) -> "ModelCard":
        return _read(path, ModelCard)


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
    def has_fisher(self) -> bool:
        """Whether `ewc` has a task to protect. An imported model's file holds none."""
        if not self.fisher.is_file():
            return False
        try:
            with safe_open(self.fisher, "np") as file:
                return bool(file.keys())
        except SafetensorError as error:
            raise DamagedError(self.fisher, error) from error

    @property
    def moments(self) -> Path:
        return self.path / "moments.safetensors"

    @property
    def encoder(self) -> Path:
        return self.path / "encoder.safetensors"

    @property
    def members(self) -> Path:
        return self.path / "members.zip"

    @property
    def statistics(self) -> Path:
        return self.path / "statistics.safetensors"

    @property
    def stager(self) -> Path:
        return self.path / "stager.safetensors"

    @property
    def settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def tissue(self) -> Path:
        return self.path / "tissue.safetensors"

    @property
    def slide_networks(self) -> Path:
        return self.path / "slide_networks.safetensors"

    @property
    def rehearsal(self) -> Path:
        return self.path / "rehearsal.safetensors"

    @property
    def appearance(self) -> Path:
        return self.path / "appearance.json"

    @property
    def calibration(self) -> Path:
        return self.path / "calibration.json"

    @property
    def files(self) -> tuple[Path, ...]:
        return (
            self.card,
            self.weights,
            self.fisher,
            self.stager,
            self.settings,
            self.tissue,
            self.slide_networks,
            self.moments,
            self.rehearsal,
            self.appearance,
            self.calibration,
            self.encoder,
            self.statistics,
            self.members,
        )

    def check(self) -> None:
        if not self.path.is_dir():
            raise InputError(f"There is no model folder {self.path}")
        settings = self.read_settings() if self.settings.is_file() else Application()
        network = self.read_card().network if self.card.is_file() else NetworkSettings()
        optional = (self.moments, self.rehearsal, self.appearance, self.calibration, self.statistics)
        needed = dict.fromkeys(optional, False) | {
            self.fisher: not network.head and not network.is_ensemble,
            self.members: network.is_ensemble,
            self.encoder: bool(network.head) and network.architecture != OTHER_TOOL,
            self.tissue: settings.tissue.method == "network",
            self.slide_networks: settings.stager.kind.has_networks,
        }
        if missing := [file.name for file in self.files if needed.get(file, True) and not file.is_file()]:
            raise InputError(f"The model folder {self.path} lacks {', '.join(missing)}")

    def clear(self) -> None:
        """Make room for a new model, so that the folder never mixes the parts of two."""
        for file in self.files:
            file.unlink(missing_ok=True)

    @property
    def kept_models(self) -> Path:
        return self.path.with_name("kept_models")

    @property
    def kept_copy(self) -> "ModelFolder":
        return ModelFolder(self.kept_models / fingerprint(self.weights)[:12])

    def keep(self, *files: Path) -> None:
        """Copy finished files, by default all, to a folder named by the weights. A run may replace the originals."""
        kept = self.kept_copy
        for file in files or filter(Path.exists, self.files):
            copy = kept.path / file.name
            if not copy.exists() or not filecmp.cmp(file, copy, shallow=False):
                kept._make_room_for(copy)
                # An encoder can take gigabytes, and is the same in each model that the experiment has had.
                (link_file if file in (self.encoder, self.members) else copy_file)(file, copy)

    def _make_room_for(self, file: Path) -> None:
        """The same weights with another stager are another model, so the earlier one is set aside whole."""
        # Each of these is fitted on the one before.
        fitted = [self.slide_networks, self.stager, self.calibration]
        if file in fitted and file.exists():
            parts = [each for each in self.files if each.exists()]
            aside = self.path.with_name(f"{self.path.name}-{key_of(list(map(fingerprint, parts)), digits=6)}")
            for part in parts:
                link_file(part, aside / part.name)
            for later in fitted[fitted.index(file) :]:
                later.unlink(missing_ok=True)

    def read_card(self) -> ModelCard:
        return ModelCard.load(self.card)

    def calibration_fingerprints(self) -> list[str]:
        """Return those of the slides that the stager and the operating point were fitted on, where they are known."""
        return read_json(self.calibration, "calibration")["slide_fingerprints"] if self.calibration.exists() else []

    def read_settings(self) -> Application:
        return load_settings(self.settings)


def save_settings(path: Path, settings: Application) -> None:
    write_json(path, "model", settings.model_dump(mode="json"))


def load_settings(path: Path) -> Application:
    return _read(path, Application)


def _read[Content: BaseModel](path: Path, kind: type[Content]) -> Content:
    try:
        return kind(**read_json(path, "model"))
    except ValidationError as error:
        raise DamagedError(path, error) from error
