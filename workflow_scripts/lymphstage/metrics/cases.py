"""What a tool said of one labelled slide. All metrics are computed from these."""

import base64
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator

from lymphstage.metrics.froc import Matches, Place
from lymphstage.project.rows import UNSIZED, Category, SlideRow
from lymphstage.staging.findings import OK


def _unpacked(scores: str | np.ndarray) -> np.ndarray:
    return np.frombuffer(base64.b64decode(scores), "<f8") if isinstance(scores, str) else np.asarray(scores, "<f8")


# A slide can have thousands, which take long to read as decimals.
Scores = Annotated[
    np.ndarray, PlainValidator(_unpacked), PlainSerializer(lambda scores: base64.b64encode(scores.tobytes()).decode())
]


class Hits(BaseModel):
    """What FROC and the table of lesions need of a slide's `Matches`."""

    lesions: Scores
    false_positives: Scores
    outlined: list[Place] = []


class Case(BaseModel):
    slide: str
    cohort: str
    patient: str | None = None
    label: str
    exhaustive: bool = True
    # None if the slide failed. A remark is what a reader of the metrics must know about its origin.
    score: float | None = None
    score_remark: str = ""
    # None without usable, exhaustive outlines. On a slide that failed, each lesion is missed.
    hits: Hits | None = None
    # The tool's own call, in the words of a label.
    called: str | None = None
    call_remark: str = ""
    # What the checks made of it: a status without its reasons, and the category that they allow.
    status: str = OK
    category: str | None = None
    # The patient's stages, from the labels and from the calls.
    stages: tuple[str | None, str | None] = (None, None)

    @classmethod
    def of(cls, row: SlideRow, matches: Matches | None, **said: Any) -> Self:
        hits = matches and Hits(
            lesions=matches.lesions, false_positives=matches.false_positives, outlined=list(matches.outlined)
        )
        truth = {name: getattr(row, name) for name in ("slide", "cohort", "patient", "label", "exhaustive")}
        return cls(**truth | said, hits=hits)

    @property
    def unit(self) -> str:
        """The slides of one unit are not independent."""
        return f"patient {self.patient}" if self.patient else f"slide {self.slide}"

    @property
    def positive(self) -> bool:
        return self.label != Category.NEGATIVE

    @property
    def metastasis(self) -> bool:
        """A lesion of unknown size may be one."""
        return self.label in (Category.MICRO, Category.MACRO, UNSIZED)

    @property
    def called_positive(self) -> bool:
        """A slide without a call counts as called wrongly, so that failing on hard slides raises no metric."""
        return self.called != Category.NEGATIVE if self.called else not self.positive

    @property
    def missed(self) -> bool:
        return self.positive and not self.called_positive

    @property
    def cleared(self) -> bool:
        return self.status == OK and self.category == Category.NEGATIVE
