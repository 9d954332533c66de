"""One row of the slide sheet, and the words that it is written in."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel, ConfigDict, Field

# Snakemake and Slurm mishandle other characters in the names of jobs and files.
ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,149}"
ID_RULE = "must start with a letter or digit, and hold at most 150 letters, digits, dots, hyphens and underscores"
MPP_BOUNDS = (0.05, 10.0)
GROUPING_COLUMNS = ("slide", "dataset", "split", "cohort", "label", "patient", "node", "mpp", "bag", "nodes_on_slide")


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    STAGE_TRAIN = "stage_train"
    STAGE_VAL = "stage_val"
    TEST = "test"
    PREDICT = "predict"


STAGED_SPLITS = (Split.STAGE_TRAIN, Split.STAGE_VAL, Split.TEST, Split.PREDICT)


class Category(StrEnum):
    """A slide's largest metastasis, from mildest to worst."""

    NEGATIVE = "negative"
    ITC = "itc"
    MICRO = "micro"
    MACRO = "macro"

    @property
    def rank(self) -> int:
        return list(Category).index(self)

    @property
    def makes_node_positive(self) -> bool:
        """Isolated tumour cells do not."""
        return self in (Category.MICRO, Category.MACRO)


def worst_of(categories: Iterable[Category]) -> Category:
    return max(categories, key=lambda category: category.rank, default=Category.NEGATIVE)


# How many nodes a slide holds: a number, or as many as it has pieces of tissue.
NodeCount = int | Literal["pieces"]
EACH_PIECE: Final = "pieces"
# That challenge defines a slide as one node.
CAMELYON17 = "camelyon17"

UNSIZED = "positive"
UNKNOWN_DATASET = "unknown"
LABELS = (*(category.value for category in Category), UNSIZED)
POSITIVE_LABELS = tuple(label for label in LABELS if label != Category.NEGATIVE)


class Source(BaseModel):
    """A user's file, known by its content."""

    model_config = ConfigDict(frozen=True)
    path: Path
    fingerprint: str
    size: int = 0


class SlideRow(BaseModel):
    model_config = ConfigDict(frozen=True)
    slide: str
    file: Source
    dataset: str
    split: Split
    cohort: str
    label: str | None
    patient: str | None
    node: str | None
    annotation: Source | None
    exhaustive: bool
    mask: Source | None
    mpp: float | None
    # At least one of the slides with this `bag` has the lesion that `bag_label` names. It need not be this one.
    bag: str | None = None
    bag_label: str | None = None
    nodes_on_slide: NodeCount | None = None
    # Only on a row that `lymphstage teach` has made: the outlines of the regions that readers have rejected.
    rejected: Source | None = None
    # The filled cells of the user's own columns. They may name people, so a stored plan lacks them.
    extra: dict[str, str] = Field(default_factory=dict, exclude=True)

    def __hash__(self) -> int:
        return hash(self.slide)

    def cell(self, column: str) -> str | None:
        """Return the text in one of the user's own columns, or in one of ours by which slides can be grouped."""
        value = getattr(self, column) if column in GROUPING_COLUMNS else self.extra.get(column)
        return None if value is None else str(value)

    @property
    def positive(self) -> bool:
        return self.label not in (None, Category.NEGATIVE)

    @property
    def category(self) -> Category | None:
        """The true category, where the label gives one."""
        return None if self.label is None or self.label == UNSIZED else Category(self.label)
