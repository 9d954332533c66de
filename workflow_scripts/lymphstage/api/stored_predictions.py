"""A folder of `predict`, in a notebook. It knows no patients and no labels."""

from pathlib import Path

import pandas as pd

from lymphstage.api.stored import SLIDES, StoredResults
from lymphstage.project.rows import Source
from lymphstage.quality.doubts import Doubt
from lymphstage.staging.predicted import PredictedSlides


class StoredPredictions(StoredResults):
    """The folder's name stands for the experiment."""

    def _slides(self) -> pd.DataFrame:
        name = self.path.resolve().name
        return self._read(PredictedSlides(self.path).table, SLIDES).assign(experiment=name, run=name)

    def _folder_of(self, run: str) -> Path:
        return self.path

    def _scan(self, slide: str) -> Source | None:
        return entry.row.file if (entry := PredictedSlides(self.path).entry(slide)) else None

    def _doubts(self, run: str, slide: str) -> tuple[Doubt, ...]:
        return entry.call.doubts if (entry := PredictedSlides(self.path).entry(slide)) else ()
