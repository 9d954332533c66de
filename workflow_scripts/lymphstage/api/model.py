"""Applying a model folder to slides, with no sheet and no config."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from lymphstage.errors import InputError, SlideError, refuse
from lymphstage.inference.mapping import Mapper, Progress
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.networks.device import best_device
from lymphstage.networks.files import load_network
from lymphstage.project.config import checked, merged
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.rows import MPP_BOUNDS, Category
from lymphstage.project.settings import Application
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask, find_tissue
from lymphstage.staging.detections import Detections, detect
from lymphstage.staging.findings import Finding
from lymphstage.staging.stager import Stager


@dataclass(frozen=True)
class Prediction:
    """What a model finds on a slide. Without tissue there is no category, and `finding.status` says so."""

    mask: TissueMask
    heat: LikelihoodMap
    detections: Detections
    finding: Finding
    category: Category | None


class Model:
    """A model folder. Keywords override the settings that it was made with: `inference={"orientations": 1}`."""

    def __init__(self, folder: str | PathLike, **overrides: dict[str, Any]) -> None:
        self.folder = ModelFolder(Path(folder))
        self.folder.check()
        faults: list[str] = []
        settings = checked(Application, merged(self.folder.read_settings().model_dump(), overrides), faults)
        refuse("The settings", faults)
        assert settings
        self.settings = settings
        self.mapper = Mapper(load_network(self.folder), settings.inference, best_device(), settings.skip_below)
        self.stager = Stager.load(self.folder.stager)

    def predict(
        self, slide: str | PathLike, mpp: float | None = None, progress: Progress = lambda _: None
    ) -> Prediction:
        """Map a slide and categorise it. `mpp` replaces its pixel size, and `progress` is told the share done."""
        settings = self.settings
        if mpp is not None and not MPP_BOUNDS[0] <= mpp <= MPP_BOUNDS[1]:
            raise InputError(f"mpp must be from {MPP_BOUNDS[0]:g} to {MPP_BOUNDS[1]:g} micrometres, but is {mpp:g}")
        if not Path(slide).is_file():
            raise SlideError(f"There is no file {slide}")
        with Slide(Path(slide), mpp) as image:
            mask = find_tissue(image, settings.tissue)
            heat = self.mapper.map(image.view(self.mapper.network.settings.spacing_um), mask, progress)
        finding = Finding.of(heat, settings.detection.threshold)
        category = self.stager.categorise({"": finding}).get("")
        return Prediction(mask, heat, detect(heat, settings.detection), finding, category)
