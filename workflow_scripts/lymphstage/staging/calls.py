"""The one rule: a slide is negative only where all of its tissue was found, was fit to judge, and was judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lymphstage.project.model_folder import load_settings
from lymphstage.project.rows import UNKNOWN_DATASET, Category
from lymphstage.project.settings import Application
from lymphstage.quality.doubts import Doubt, Place, Reason, review_status
from lymphstage.staging.calibration import Calibration
from lymphstage.staging.checks import Check
from lymphstage.staging.findings import NO_TISSUE, OK, Finding
from lymphstage.staging.operating_point import OperatingPoint
from lymphstage.staging.pieces import PieceCall, call_pieces
from lymphstage.staging.sizes import SIZE_RULES, category_by_size
from lymphstage.staging.stager import Stager


@dataclass(frozen=True)
class Review:
    """Who has had a say in a call."""

    verdicts: tuple[str, ...]
    readers: tuple[str, ...]
    when: str
    signed_off: bool
    # No finding that could change a piece's category is left to the model.
    all_judged: bool
    note: str = ""


@dataclass(frozen=True)
class Call:
    """What the model said of a slide, what the checks allow, and what readers decided.

    A slide without a map has only its finding, until a reader says more.
    """

    finding: Finding
    model_category: Category | None = None
    # What the map shows. With any doubt, that is a lower bound.
    shown: Category | None = None
    doubts: tuple[Doubt, ...] = ()
    examined_mm2: float | None = None
    source: str = ""
    pieces: tuple[PieceCall, ...] = ()
    # Fat, and what the mask lacks, in which nothing was found. On a slide with doubts, each could hide a node.
    unclear_pieces: int = 0
    # Where the lesion lies that gives the category.
    lesion: Place | None = None
    point: OperatingPoint | None = None
    review: Review | None = None

    def showing(self, check: Check, point: OperatingPoint) -> Self:
        pieces, lesion = call_pieces(check.pieces, point), point.lesion(check.foci)
        unclear, place = len(check.pieces) - len(pieces), lesion.place if lesion else None
        return replace(self, shown=point.category(check), pieces=pieces, unclear_pieces=unclear, lesion=place)

    @property
    def deposit_um(self) -> float | None:
        """The largest deposit, unless a reader has given a category that no measured size bears out."""
        largest_um = max((piece.deposit_um for piece in self.pieces), default=0)
        return largest_um if category_by_size(largest_um) == self.shown else None

    @property
    def readers(self) -> tuple[str, ...]:
        return self.review.readers if self.review else ()

    @property
    def positive_pieces(self) -> tuple[PieceCall, ...]:
        return tuple(piece for piece in self.pieces if piece.category.makes_node_positive)

    @property
    def status(self) -> str:
        if self.doubts:
            return review_status(self.doubts, self.finding.mpp)
        return OK if self.review and self.review.signed_off else self.finding.status

    @property
    def brief_status(self) -> str:
        """The status without its reasons."""
        return self.status.partition(":")[0]

    @property
    def category(self) -> Category | None:
        return None if self.doubts and self.shown == Category.NEGATIVE else self.shown

    @property
    def resolved(self) -> bool:
        return not self.doubts and self.status == OK

    def doubted(self, doubt: Doubt) -> Self:
        return replace(self, doubts=(*self.doubts, doubt))


@dataclass(frozen=True)
class Caller:
    """The size of the regions that count gives the category. A forest can only send the slide to review."""

    stager: Stager
    calibration: Calibration

    @classmethod
    def load(cls, forests: Path, calibrated: Path | None, fitted_with: Path, settings: Application) -> Self:
        """Take from a model what was fitted for these settings, and nothing that was fitted for others."""
        stager, calibration = Stager.load(forests), Calibration.load(calibrated)
        threshold, fitted_at = settings.detection.threshold, load_settings(fitted_with).detection.threshold
        if stager.forests and threshold != fitted_at:
            stager = Stager((), f"{SIZE_RULES}: the forest was fitted at a threshold of {fitted_at:g}")
        if not calibration or not calibration.holds_for(settings):
            return cls.uncalibrated(stager, settings)
        return cls(stager, calibration)

    @classmethod
    def uncalibrated(cls, stager: Stager, settings: Application) -> Self:
        """Every region that reaches the detection threshold counts."""
        threshold, orientations = settings.detection.threshold, settings.inference.orientations
        return cls(stager, Calibration(threshold=threshold, orientations=orientations, points={}, trial=None))

    def call(self, finding: Finding, check: Check, dataset: str = UNKNOWN_DATASET) -> Call:
        if finding.status == NO_TISSUE:
            # Tissue that the mask has missed is the better account of an empty mask.
            return Call(finding, doubts=tuple(doubt for doubt in check.doubts if doubt.place))
        point = self._point(dataset)
        shown = point.category(check)
        said = self.stager.category(finding) or shown
        doubts = (*check.doubts, *filter(None, [point.doubt(check)]), *self._dissent(said, shown, dataset))
        call = Call(finding, said, shown, doubts, check.examined_mm2, self.source(dataset), point=point)
        return call.showing(check, point)

    def source(self, dataset: str = UNKNOWN_DATASET) -> str:
        """Say where a dataset's categories come from."""
        point, trial = self._point(dataset), self.calibration.trial
        regions = "all regions count"
        if point.slides:
            regions = f"regions count from a likelihood of {point.counts_from:.4g}, fitted on {point.slides} slides"
        if not self.stager.forests:
            return f"{self.stager.description}; {regions}"
        standing = trial.outcome if trial else "not cross-validated"
        if elsewhere := self.fitted_elsewhere(dataset):
            standing = f"not used, since it was fitted on {elsewhere}"
        return f"{SIZE_RULES}; {regions}; model_category is from {self.stager.description}, {standing}"

    def fitted_elsewhere(self, dataset: str) -> str | None:
        """Name the datasets that the forest was fitted on, if this is known not to be among them."""
        trial = self.calibration.trial
        foreign = trial and self.stager.forests and dataset not in (*trial.datasets, UNKNOWN_DATASET)
        return " and ".join(trial.datasets) if trial and foreign else None

    def _point(self, dataset: str) -> OperatingPoint:
        points = self.calibration.points
        if points and dataset == UNKNOWN_DATASET:
            return OperatingPoint.most_cautious(list(points.values()))
        return points.get(dataset) or OperatingPoint.unfitted(self.calibration.threshold)

    def _dissent(self, said: Category, shown: Category, dataset: str) -> Iterator[Doubt]:
        """A forest that has failed its trial is heard only if it alone calls the node positive."""
        trial = self.calibration.trial
        discredited = trial and (not trial.trusted or self.fitted_elsewhere(dataset))
        if said != shown and (not discredited or said.rank >= Category.MICRO.rank > shown.rank):
            yield Doubt(Reason.SIZE, f"the map shows {shown} and the forest says {said}")
