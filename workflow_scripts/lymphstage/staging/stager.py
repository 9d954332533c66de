"""From a slide's largest region to its category: by a random forest, or by the clinical size rules."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lymphstage.errors import InputError
from lymphstage.project.rows import Category
from lymphstage.project.settings import StagerSettings
from lymphstage.staging.findings import OK, Finding, Region
from lymphstage.staging.forest import Forest
from lymphstage.storage import atomic, check_format, format_of

MICRO_ABOVE_UM = 200.0
MACRO_ABOVE_UM = 2000.0


def category_by_size(region: Region) -> Category:
    if region.diameter_um > MACRO_ABOVE_UM:
        return Category.MACRO
    if region.diameter_um > MICRO_ABOVE_UM:
        return Category.MICRO
    return Category.ITC if region.diameter_um else Category.NEGATIVE


@dataclass(frozen=True)
class Stager:
    forest: Forest | None
    description: str

    @classmethod
    def fit(cls, examples: Sequence[tuple[Finding, Category]], settings: StagerSettings) -> Self:
        usable = [(astuple(finding.largest), label.rank) for finding, label in examples if finding.status == OK]
        # A forest never predicts a category that it has not seen, and would understage every such slide.
        if unseen := [category for category in Category if category.rank not in {label for _, label in usable}]:
            lacking = f"{'/'.join(unseen)} " if usable else ""
            return cls(None, f"size rules (0.2 mm and 2 mm): no {lacking}stage_train slides")
        from sklearn.ensemble import RandomForestClassifier  # Not at the top: applying a stager does not need it.

        forest = RandomForestClassifier(settings.trees, class_weight="balanced", random_state=settings.seed)
        return cls(Forest.of(forest.fit(*zip(*usable, strict=True))), f"random forest fitted on {len(usable)} slides")

    def categorise(self, findings: Mapping[str, Finding]) -> dict[str, Category]:
        """Return the category of each slide that has one. A slide without tissue is not a negative one."""
        regions = {slide: finding.largest for slide, finding in findings.items() if finding.status == OK}
        if self.forest is None or not regions:
            return {slide: category_by_size(region) for slide, region in regions.items()}
        ranks = self.forest.predict(np.array([astuple(region) for region in regions.values()]))
        return {slide: list(Category)[rank] for slide, rank in zip(regions, ranks, strict=True)}

    def save(self, path: Path) -> None:
        # One entry of metadata, since the order of several would differ from run to run.
        about = json.dumps({"format": format_of("stager"), "description": self.description})
        with atomic(path) as scratch:
            scratch.write_bytes(save(vars(self.forest) if self.forest else {}, {"about": about}))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "np") as file:
                about = json.loads(file.metadata()["about"])
                check_format(path, "stager", about["format"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(Forest(**arrays) if arrays else None, about["description"])
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is no stager: {error}") from error
