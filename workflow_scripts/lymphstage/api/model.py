"""Applying a model folder to slides."""

from os import PathLike
from pathlib import Path
from typing import Any

from lymphstage.api.mappers import mapper_for
from lymphstage.api.predictor import Predictor, overridden
from lymphstage.project.model_folder import ModelFolder
from lymphstage.quality.appearance import Appearance
from lymphstage.staging.calls import Caller


class Model(Predictor):
    """A model folder. Keywords override the settings that it was made with: `inference={"orientations": 1}`."""

    def __init__(self, folder: str | PathLike, **overrides: dict[str, Any]) -> None:
        self.folder = parts = ModelFolder(Path(folder))
        parts.check()
        settings = overridden(parts.read_settings(), overrides)
        map_slide = mapper_for(parts, settings)
        caller = Caller.load(parts.stager, parts.calibration, parts.settings, settings)
        super().__init__(settings, map_slide, caller, Appearance.load(parts.appearance), parts)
