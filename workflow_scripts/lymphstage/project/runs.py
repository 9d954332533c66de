"""The runs of an experiment: one for each seed and fold. Each has a folder, and all the results of an experiment."""

import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator

from lymphstage.project.hashes import key_of
from lymphstage.project.paths import Results
from lymphstage.project.section import Section
from lymphstage.project.table import heading
from lymphstage.project.words import folded
from lymphstage.storage import read_json, write_json

MAX_SEEDS = MAX_FOLDS = 100
MAX_SEED = 2**32 - 1
MAX_NAME_PART = 40


def _whole_number(value: object) -> int | None:
    """`--config` hands over nested values as text."""
    return int(str(value)) if re.fullmatch(r"-?[0-9]{1,20}", str(value).strip()) else None


def _seeds(value: object) -> list[int]:
    if not isinstance(value, list | tuple) or not value:
        raise ValueError("must list the seeds, such as [0, 1, 2]")
    if len(value) > MAX_SEEDS:
        raise ValueError(f"may have at most {MAX_SEEDS}")
    seeds = [seed for seed in map(_whole_number, value) if seed is not None and 0 <= seed <= MAX_SEED]
    if len(seeds) < len(value):
        raise ValueError(f"each must be a whole number from 0 to {MAX_SEED}")
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is listed twice")
    return sorted(seeds)


def _folds(value: object) -> str | int:
    if (count := _whole_number(value)) is not None:
        if not 2 <= count <= MAX_FOLDS:
            raise ValueError(f"there must be from 2 to {MAX_FOLDS} folds")
        return count
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be a number of folds, or the name of a column of the sheet")
    return heading(folded(value))


Seeds = Annotated[tuple[int, ...], BeforeValidator(_seeds)]
# A number of folds by patient, or the column whose values are left out in turn.
Folds = Annotated[str | int, BeforeValidator(_folds)]


class ExperimentRun(Section):
    name: str
    # As the config names it.
    experiment: str
    seed: int | None = None
    folds: str | int | None = None
    fold: str | None = None
    # The slides that this fold alone judges.
    held_out: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, experiment: str, seed: int | None, own_seed: int | None, folds: str | int | None, fold: str | None
    ) -> Self:
        """The seed that it would have without `seeds` adds nothing to the name, so a finished model is kept."""
        name = experiment + _fold_part(folds, fold) + ("" if seed in (None, own_seed) else f".seed{seed}")
        return cls(name=name, experiment=experiment, seed=seed, folds=folds, fold=fold)

    @classmethod
    def stored(cls, results: Results, name: str) -> Self:
        """Return the run that has this folder, without its `held_out`."""
        path = results.run_card(name)
        return cls(**read_json(path, "run")) if path.exists() else cls(name=name, experiment=name)

    def save(self, path: Path) -> None:
        write_json(path, "run", self.model_dump(exclude={"held_out"}))

    @property
    def is_plain(self) -> bool:
        return self.seed is None and self.fold is None

    @property
    def replicate(self) -> str:
        """The name without the fold. The runs that share it judge each slide once, and pool into one cohort."""
        return self.experiment + self.name.removeprefix(self.experiment + _fold_part(self.folds, self.fold))

    def judges(self, slide: str) -> bool:
        """Whether the slide is this run's to judge, and not another fold's."""
        return self.fold is None or slide in self.held_out_set

    @cached_property
    def held_out_set(self) -> frozenset[str]:
        return frozenset(self.held_out)


def fold_title(folds: str | int | None, fold: str) -> str:
    return f"{folds} {fold}" if isinstance(folds, str) else f"fold {fold} of {folds}"


def _fold_part(folds: str | int | None, fold: str | None) -> str:
    if fold is None:
        return ""
    return f".{_for_a_name(folds) if isinstance(folds, str) else 'fold'}-{_for_a_name(fold)}"


def _for_a_name(text: str) -> str:
    """Where characters are lost, a hash keeps two texts apart, whatever others the sheet has."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    safe = re.sub(r"[^a-z0-9_-]+", "_", letters)[:MAX_NAME_PART]
    return safe if safe == text else f"{safe}_{key_of(text, digits=4)}"
