"""An experiment: its settings, and the models that it builds on."""

from functools import cached_property
from pathlib import Path

from pydantic import Field

from lymphstage.project.hashes import key_of
from lymphstage.project.kinds import OTHER_TOOL
from lymphstage.project.model_sources import Backbone, ModelSource
from lymphstage.project.recipes import recipe_of
from lymphstage.project.rows import SlideRow, Source
from lymphstage.project.runs import ExperimentRun
from lymphstage.project.section import Section
from lymphstage.project.settings import Method

# The `network` settings that decide which pixels a network is shown.
VIEW_SETTINGS = {"spacing_um", "apply_icc", "normalise_stain", "stain_target"}


class Experiment(Section):
    name: str
    method: Method
    model: ModelSource
    datasets: tuple[str, ...] = ()
    init: ModelSource | None = None
    # The ridge heads after the first in `init`.
    merged: tuple[ModelSource, ...] = ()
    ewc: tuple[ModelSource, ...] = ()
    retain: bool = False
    hard_negatives: str | None = None
    backbone: Backbone | None = None
    slide_backbone: Backbone | None = None
    # The weights of a tissue network from elsewhere.
    tissue_model: Source | None = None
    # A head's embeddings come from the backbone, or else from one of these: the encoder in a model folder from
    # elsewhere, and a folder of another tool's files.
    carried_encoder: Source | None = None
    given_embeddings: Path | None = None
    # Those of an ensemble, by their experiments. The first has the finest map.
    members: dict[str, ModelSource] = Field(default_factory=dict)
    seeds: tuple[int, ...] = ()
    folds: str | int | None = None
    # In a plan, each of those seeds and folds is an experiment of its own, and this says which.
    repeat: ExperimentRun | None = None

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def run(self) -> ExperimentRun:
        return self.repeat or ExperimentRun(name=self.name, experiment=self.name)

    @property
    def run_card(self) -> dict[str, object]:
        return recipe_of(self.run, without={"held_out"})

    @property
    def fold(self) -> str | None:
        return self.repeat.fold if self.repeat else None

    @property
    def own_seed(self) -> int | None:
        """That of its training, or None where chance plays no part."""
        section = self.method.network.kind.seeded_by
        return getattr(self.method, section).seed if section else None

    @property
    def builds_on(self) -> list[str]:
        """The experiments that it learns from in any way."""
        names = [*(parent.name for parent in self.parents if parent.trained_here), self.hard_negatives]
        names += self.members
        return list(dict.fromkeys(filter(None, names)))

    def learns_from(self, row: SlideRow) -> bool:
        """Whether a train or val slide supplies patches. Only a head can use a positive slide without outlines."""
        if row.dataset not in self.datasets:
            return False
        return bool(row.annotation or row.exhaustive or row.rejected or self.method.network.kind.learns_from_labels)

    @property
    def parents(self) -> list[ModelSource]:
        return [*self.inherited, *self.ewc]

    @property
    def inherited(self) -> list[ModelSource]:
        """The models all of whose knowledge it has."""
        return [self.init, *self.merged] if self.init else [*self.members.values()]

    @property
    def members_with_encoders(self) -> list[ModelSource]:
        heads = (model for model in self.members.values() if model.network.head)
        return [model for model in heads if model.network.architecture != OTHER_TOOL]

    @property
    def rehearses(self) -> bool:
        return bool(self.init and self.method.rehearsal.share)

    @property
    def rehearsed(self) -> list[ModelSource]:
        return self.parents[:1] if self.rehearses else []

    @property
    def retained(self) -> list[ModelSource]:
        return self.parents[:1] if self.retain else []

    @property
    def effective_training(self) -> dict[str, object]:
        """The training settings that have an effect."""
        return recipe_of(self.method.training, without=() if self.ewc else {"ewc_weight"})

    @property
    def uses_tissue_network(self) -> bool:
        return self.method.tissue.method == "network"

    @property
    def trains_tissue(self) -> bool:
        return self.uses_tissue_network and not self.tissue_model

    @cached_property
    def mask_key(self) -> str:
        if self.given_embeddings:
            return key_of("covered by", self.given_embeddings)
        return key_of(recipe_of(self.method.tissue), self.tissue_model and self.tissue_model.fingerprint)

    @property
    def keys(self) -> tuple[str, ...]:
        return self.mask_key, self.cache_key, self.embedding_key

    @cached_property
    def embedding_key(self) -> str:
        encoder = self.backbone.key if self.backbone else self.carried_encoder and self.carried_encoder.fingerprint
        settings = None if self.given_embeddings else self.embedding_settings
        return key_of("embeddings", self.mask_key, encoder, settings)

    @cached_property
    def embedding_settings(self) -> dict[str, object]:
        """Experiments that agree in these, and in their encoder and masks, share their embeddings."""
        network = recipe_of(self.method.network, only=VIEW_SETTINGS | {"input_px", "step_px"})
        return {"network": network, "precision": self.method.inference.precision}

    @cached_property
    def cache_key(self) -> str:
        return key_of(self.mask_key, self.cache_settings)

    @cached_property
    def cache_settings(self) -> dict[str, object]:
        """Experiments that agree in these share their patch caches."""
        network = recipe_of(self.method.network, only=VIEW_SETTINGS)
        return {"cache": recipe_of(self.method.cache), "network": network, "reach_px": self.method.reach_px}
