"""The experiments that a new project's truth allows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lymphstage.intake.entries import Entry
from lymphstage.intake.naming import as_written
from lymphstage.project.config import bandi_experiments
from lymphstage.project.kinds import RIDGE
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.rows import Category, Split

# A pathology encoder under the MIT licence, whose download needs no account. See docs/embeddings.md.
FIRST_ENCODER = "kaiko-ai/midnight"


def experiments_for(
    entries: Sequence[Entry], model: Path | None, sheet: Path, has_table: bool = False, encoder: str | None = None
) -> dict[str, Any]:
    if model:
        return _with_model(ModelFolder(model), as_written(model, sheet), entries)
    outlined = _outlined_datasets(entries)
    experiments = _from_scratch(outlined)
    # Only CAMELYON's slides have a cohort.
    labelled = _labelled_datasets([entry for entry in entries if not entry.cohort])
    if labelled - outlined or (labelled and (has_table or encoder)):
        architecture = str(Path(encoder).absolute()) if encoder and Path(encoder).is_dir() else encoder or FIRST_ENCODER
        network = {"architecture": architecture, "head": RIDGE}
        return {"first": {"datasets": sorted(labelled), "network": network}} | experiments
    return experiments


def _labelled_datasets(entries: Sequence[Entry]) -> set[str]:
    """Return those that a head can learn from: it needs tumour and normal tissue among the train slides."""
    train = [entry for entry in entries if entry.split == Split.TRAIN]
    with_tumour = {entry.dataset for entry in train if entry.positive or entry.bag}
    with_normal = {entry.dataset for entry in train if entry.label == Category.NEGATIVE or entry.annotation}
    return with_tumour & with_normal


def _outlined_datasets(entries: Sequence[Entry]) -> set[str]:
    """Return those that a network can be trained on, patch by patch."""
    train, val = (
        {each.dataset for each in entries if each.annotation and each.split == split}
        for split in (Split.TRAIN, Split.VAL)
    )
    return train & val


def _with_model(model: ModelFolder, path: str, entries: Sequence[Entry]) -> dict[str, Any]:
    """Return an experiment that applies the model, and one that adapts it if there are slides to learn from."""
    model.check()
    experiments: dict[str, Any] = {"routine": {"model": path}}
    network = model.read_card().network
    if network.is_ensemble:
        return experiments
    kind = network.kind
    usable = _labelled_datasets(entries) if kind.learns_from_labels else _outlined_datasets(entries)
    if usable and (model.statistics.exists() or not kind.learns_from_labels):
        experiments["adapted"] = {"datasets": sorted(usable), "init": path, **_protection(model, path)}
    return experiments


def _protection(model: ModelFolder, path: str) -> dict[str, Any]:
    """Return the best way to keep what it has learnt. A ridge head needs none, and an imported model has none."""
    if model.moments.exists():
        return {"retain": True}
    return {"ewc": [path]} if model.has_fisher else {}


def _from_scratch(usable: set[str]) -> dict[str, Any]:
    """Return the paper's experiments that the datasets allow, and one for each other dataset."""
    chosen: dict[str, Any] = {}
    for name, entry in bandi_experiments().items():
        if usable.issuperset(entry["datasets"]) and ("init" not in entry or entry["init"] in chosen):
            chosen[name] = entry
    others = usable.difference(*(entry["datasets"] for entry in chosen.values()))
    return chosen | {
        f"specialized_{number}": {"datasets": [name]} for number, name in enumerate(sorted(others), start=4)
    }
