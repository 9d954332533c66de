"""Applying a model folder to slides, with no sheet and no config. It calls the workflow's steps in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from lymphstage.api.mappers import mapper_for
from lymphstage.errors import InputError, refuse
from lymphstage.inference.mapping import OnProgress
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.config import checked, merged
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.model_sources import local_file
from lymphstage.project.rows import MPP_BOUNDS, Category
from lymphstage.project.settings import Application
from lymphstage.quality.appearance import Appearance
from lymphstage.quality.doubts import Doubt
from lymphstage.quality.measures import Measures, measure
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask
from lymphstage.staging.calls import Call, Caller
from lymphstage.staging.checks import Check
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import Finding
from lymphstage.staging.pieces import PieceCall
from lymphstage.steps import features
from lymphstage.steps.check import check_map
from lymphstage.steps.detect import read_map
from lymphstage.steps.judge import judge_map
from lymphstage.steps.mask import find_mask
from lymphstage.verdicts.deciding import decide
from lymphstage.verdicts.kinds import Verdict
from lymphstage.verdicts.store import verdicts_on


@dataclass(frozen=True)
class Prediction:
    """What a model finds on a slide. Unless `status` is `ok`, `category` is None or a positive lower bound."""

    mask: TissueMask
    heat: LikelihoodMap
    detections: Detections
    call: Call
    # The call without readers' verdicts, and what the checks rest on.
    unreviewed: Call
    measures: Measures
    check: Check

    @property
    def status(self) -> str:
        return self.call.status

    @property
    def finding(self) -> Finding:
        return replace(self.call.finding, status=self.status)

    @property
    def category(self) -> Category | None:
        return self.call.category

    @property
    def model_category(self) -> Category | None:
        return self.call.model_category

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.call.doubts

    @property
    def pieces(self) -> tuple[PieceCall, ...]:
        """The pieces of tissue, each with its place and its own category."""
        return self.call.pieces

    @property
    def positive_pieces(self) -> tuple[PieceCall, ...]:
        return self.call.positive_pieces


class Model:
    """A model folder. Keywords override the settings that it was made with: `inference={"orientations": 1}`."""

    def __init__(self, folder: str | PathLike, **overrides: dict[str, Any]) -> None:
        self.folder = ModelFolder(Path(folder))
        self.folder.check()
        faults = ["stager: a stager is applied as it was fitted"] if "stager" in overrides else []
        settings = checked(Application, merged(self.folder.read_settings().model_dump(), overrides), faults)
        refuse("The settings", faults)
        assert settings
        self.settings = settings
        parts = self.folder
        self.map_slide = mapper_for(parts, settings)
        self._caller = Caller.load(parts.stager, parts.calibration, parts.settings, settings)
        self._appearance = Appearance.load(parts.appearance)
        self._describer = features.prepare(parts.slide_networks) if settings.stager.kind.has_networks else None
        self._tissue_network = None
        if settings.tissue.method == "network" or settings.tissue.model:
            weights = ModelFolder(Path(settings.tissue.model or parts.path)).tissue
            self._tissue_network = local_file(weights, "The tissue network is chosen, but")

    def predict(
        self,
        slide: str | PathLike,
        mpp: float | None = None,
        progress: OnProgress = lambda _: None,
        verdicts: str | PathLike | None = None,
    ) -> Prediction:
        """Map, check and categorise a slide.

        `mpp` replaces its pixel size, `progress` is told the share done, and `verdicts` is a folder of the review's.
        """
        settings = self.settings
        if mpp is not None and not MPP_BOUNDS[0] <= mpp <= MPP_BOUNDS[1]:
            raise InputError(f"mpp must be from {MPP_BOUNDS[0]:g} to {MPP_BOUNDS[1]:g} micrometres, but is {mpp:g}")
        with Slide(Path(slide), mpp) as image:
            mask = find_mask(image, settings.tissue, self._tissue_network)
            measures = measure(image, mask, torch.get_num_threads())
            heat = self.map_slide(image, mask, progress)
        detections, finding = read_map(heat, settings.detection)
        threshold = settings.detection.threshold
        if self._describer:
            finding = replace(
                finding, features=features.describe_map(self._describer, heat, threshold, settings.stager)
            )
        check = check_map(heat, measures, self._appearance, threshold, settings.quality)
        call = self._caller.call(finding, check)
        found = Prediction(mask, heat, detections, call, call, measures, check)
        return self.decided(found, verdicts_on(Path(slide), Path(verdicts))) if verdicts else found

    def decided(self, found: Prediction, verdicts: Sequence[Verdict]) -> Prediction:
        """Let readers' verdicts on a scan decide its prediction."""
        if not verdicts:
            return found
        judged = judge_map(found.heat, found.measures, found.check, verdicts, self.settings.detection.threshold)
        return replace(found, call=decide(found.unreviewed, verdicts, judged))
