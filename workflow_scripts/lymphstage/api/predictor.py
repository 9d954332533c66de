"""From a slide to its call, with no sheet and no config. It calls the workflow's steps in memory."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from lymphstage.api.prediction import Prediction
from lymphstage.errors import InputError, SlideError, refuse
from lymphstage.inference.mapping import OnProgress
from lymphstage.phrases import listed
from lymphstage.project.config import checked, merged
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.model_sources import local_file
from lymphstage.project.rows import MPP_BOUNDS, Split
from lymphstage.project.settings import Application
from lymphstage.project.sheet import read_truth
from lymphstage.quality.appearance import Appearance
from lymphstage.quality.measures import measure
from lymphstage.slides.reader import Slide
from lymphstage.staging.calls import Caller
from lymphstage.steps import features
from lymphstage.steps.check import check_map
from lymphstage.steps.detect import read_map
from lymphstage.steps.judge import judge_map
from lymphstage.steps.mappers import MapSlide
from lymphstage.steps.mask import find_mask
from lymphstage.verdicts.deciding import decide
from lymphstage.verdicts.kinds import Verdict
from lymphstage.verdicts.store import verdicts_on

if TYPE_CHECKING:
    from lymphstage.api.score import Scored

log = logging.getLogger(__name__)


def overridden(settings: Application, overrides: Mapping[str, Any]) -> Application:
    faults = ["stager: a stager is applied as it was fitted"] if "stager" in overrides else []
    changed = checked(Application, merged(settings.model_dump(), overrides), faults)
    refuse("The settings", faults)
    assert changed
    return changed


class Predictor:
    """Any detector, with what its maps are called and checked by. `folder` has any further networks that it needs."""

    def __init__(
        self,
        settings: Application,
        map_slide: MapSlide,
        caller: Caller,
        appearance: Appearance,
        folder: ModelFolder | None = None,
    ) -> None:
        self.settings, self.map_slide, self._caller, self._appearance = settings, map_slide, caller, appearance
        self._describer = None
        if folder and settings.stager.kind.has_networks:
            self._describer = features.prepare(folder.slide_networks)
        self._tissue_network = None
        if settings.tissue.method == "network" or settings.tissue.model:
            if not (holder := ModelFolder(Path(settings.tissue.model)) if settings.tissue.model else folder):
                raise InputError("The tissue network is chosen, but tissue.model names no folder that has one")
            self._tissue_network = local_file(holder.tissue, "The tissue network is chosen, but")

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
        found = Prediction(mask, heat, detections, call, call, measures, check, Path(slide).absolute(), threshold)
        return self.decided(found, verdicts_on(Path(slide), Path(verdicts))) if verdicts else found

    def decided(self, found: Prediction, verdicts: Sequence[Verdict]) -> Prediction:
        """Let readers' verdicts on a scan decide its prediction."""
        if not verdicts:
            return found
        judged = judge_map(found.heat, found.measures, found.check, verdicts, found.threshold)
        return replace(found, call=decide(found.unreviewed, verdicts, judged))

    def score(self, slides: str | PathLike, split: str = Split.TEST, **options: Any) -> "Scored":
        """Predict the labelled slides of a sheet's split, and score them. The options are `lymphstage.score`'s."""
        # Not at the top, where `predict` would wait for pandas.
        from lymphstage.api.score import score
        from lymphstage.metrics.entries import Answer
        from lymphstage.metrics.froc import NO_DETECTIONS

        rows = [row for row in read_truth(Path(slides), split) if row.label]
        if missing := [row.slide for row in rows if not row.file.path.exists()]:
            raise InputError(f"The slide sheet {slides} names no file that exists for {listed(missing)}")
        detections = {row.slide: NO_DETECTIONS for row in rows}
        # A fault in the outlines or the options shows now, and not after hours of maps.
        score(slides, detections, None, split, **options)
        answers = {}
        for row in rows:
            try:
                found = self.predict(row.file.path, row.mpp)
            except SlideError as error:
                log.warning("%s has failed: %s", row.slide, error)
                answers[row.slide] = Answer(None)
            else:
                detections[row.slide] = found.detections
                answers[row.slide] = Answer(found.finding.score, found.model_category, found.status, found.category)
        return score(slides, detections, answers, split, **options)
