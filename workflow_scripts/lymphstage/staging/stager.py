"""From a slide's largest region to its category: by a random forest, or by the clinical size rules."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import skops.io
from sklearn.ensemble import RandomForestClassifier
from skops.io.exceptions import UntrustedTypesFoundException

from lymphstage.errors import InputError
from lymphstage.project.rows import Category
from lymphstage.project.settings import StagerSettings
from lymphstage.staging.findings import OK, Finding, Region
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
    forest: RandomForestClassifier | None
    description: str

    @classmethod
    def fit(cls, examples: Sequence[tuple[Finding, Category]], settings: StagerSettings) -> Self:
        usable = [(astuple(finding.largest), label.value) for finding, label in examples if finding.status == OK]
        # A forest never predicts a category that it has not seen, and would understage every such slide.
        if unseen := [category for category in Category if category not in {label for _, label in usable}]:
            lacking = f"{'/'.join(unseen)} " if usable else ""
            return cls(None, f"size rules (0.2 mm and 2 mm): no {lacking}stage_train slides")
        forest = RandomForestClassifier(settings.trees, class_weight="balanced", random_state=settings.seed)
        return cls(forest.fit(*zip(*usable, strict=True)), f"random forest fitted on {len(usable)} slides")

    def categorise(self, findings: Mapping[str, Finding]) -> dict[str, Category]:
        """Return the category of each slide that has one. A slide without tissue is not a negative one."""
        regions = {slide: finding.largest for slide, finding in findings.items() if finding.status == OK}
        if self.forest is None or not regions:
            return {slide: category_by_size(region) for slide, region in regions.items()}
        labels = self.forest.predict([astuple(region) for region in regions.values()])
        return dict(zip(regions, map(Category, labels), strict=True))

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            skops.io.dump({"format": format_of("stager"), **vars(self)}, scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            values = skops.io.load(path, trusted=["sklearn.tree._tree.Tree"])
        except (BadZipFile, UntrustedTypesFoundException) as error:
            raise InputError(f"{path} is no stager: {error}") from error
        check_format(path, "stager", values.pop("format", None))
        return cls(**values)
