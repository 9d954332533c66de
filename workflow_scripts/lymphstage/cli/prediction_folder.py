"""The folder that `predict` fills. Several calls can work in it at once, without file locks."""

from pathlib import Path

import numpy as np

from lymphstage.api.model import Model
from lymphstage.api.prediction import Prediction
from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.hashes import fingerprint, key_of
from lymphstage.project.paths import exports
from lymphstage.project.recipes import recipe_of
from lymphstage.project.rows import Category, Source
from lymphstage.project.table import Cells, read_table
from lymphstage.quality.doubts import Doubt, Reason, review_status
from lymphstage.report.pictures import Placed
from lymphstage.scheduling.records import package_versions
from lymphstage.staging.findings import FAILED
from lymphstage.staging.predicted import Entry, PredictedSlides
from lymphstage.staging.tables import FIRST_SLIDE_COLUMNS, SLIDE_COLUMNS
from lymphstage.steps.detect import write_detections
from lymphstage.storage import MADE, create_json, read_json, write_json

UNCHECKED = Doubt(Reason.UNCHECKED, "an earlier release called it negative, so predict it again")
# Another processor rounds a map differently, but not by this much.
SAME_MAP = 0.05


class PredictionFolder:
    def __init__(self, path: Path, model: Model) -> None:
        self.path, self.slides = path, PredictedSlides(path)
        self._table = self.slides.table
        self._detection = model.settings.detection
        self._reserve_for(model)
        self._take_over_rows()

    def _reserve_for(self, model: Model) -> None:
        """A folder holds the results of one model, with one set of settings."""
        recipe = {"model": fingerprint(model.folder.weights), **recipe_of(model.settings)}
        record, remedy = self.slides.record, "Name another folder with --out"
        if self._table.exists() and not record.exists():
            raise InputError(f"{self._table} was not written by predict, and would be replaced. {remedy}")
        create_json(record, "prediction", {"recipe": recipe, "packages": package_versions()})
        if read_json(record, "prediction")["recipe"] != recipe:
            raise InputError(f"{self.path} holds the results of another model or other settings. {remedy}")

    def _take_over_rows(self) -> None:
        """The first release kept only the table. It checked no slide, and did not note which file a row came from."""
        if not self._table.exists():
            return
        rows = read_table(self._table, FIRST_SLIDE_COLUMNS, FIRST_SLIDE_COLUMNS, "The table").rows
        for cells in (each for each in rows.values() if MADE not in each):
            row: Cells = dict.fromkeys((*SLIDE_COLUMNS, MADE), "") | cells | {"model_category": cells["category"]}
            if row["category"] == Category.NEGATIVE:
                row |= {"status": review_status([UNCHECKED], mpp=1), "category": ""}
            create_json(self.slides.row_file(row["slide"]), "predicted slide", {"cells": row})

    def claim(self, slide: str, file: Source) -> bool:
        """Reserve an id for a file. Another file gets it only by taking the place of one that failed."""
        path, ours = self._claim(slide), {"content": file.fingerprint, "place": key_of(file.path)}
        create_json(path, "predicted slide", ours)
        theirs = read_json(path, "predicted slide")
        if theirs["place"] == ours["place"] and self.slides.cells(slide).get("status", "").startswith(FAILED):
            write_json(path, "predicted slide", theirs := ours)
        return theirs["content"] == file.fingerprint

    def may_replace(self, slide: str, heat: LikelihoodMap | None) -> bool:
        """A result of the first release is known to be the same slide's only by its map."""
        earlier = self.slides.cells(slide)
        if not earlier or earlier[MADE] or earlier["status"].startswith(FAILED):
            return True
        if heat and (stored := self.slides.heat(slide)).exists():
            likelihood = LikelihoodMap.load(stored).likelihood
            if likelihood.shape == heat.grid.shape and np.allclose(likelihood, heat.likelihood, atol=SAME_MAP):
                return True
        self._claim(slide).unlink()
        return False

    def store(self, entry: Entry, result: tuple[Prediction, Placed] | None) -> None:
        slide = entry.row.slide
        heat, measures, viewers = self.slides.heat(slide), self.slides.measures(slide), exports(self.path, slide)
        detections, overlay = self.path / f"detections/{slide}.csv", self.path / f"overlays/{slide}.jpg"
        if result:
            found, picture = result
            found.heat.save(heat)
            found.measures.save(measures)
            write_detections(detections, viewers, found.heat, found.detections, self._detection)
            picture.save(overlay)
        else:
            for file in (heat, measures, detections, overlay, *viewers):
                file.unlink(missing_ok=True)
        self.slides.store(entry)

    def _claim(self, slide: str) -> Path:
        return self.path / f"records/claims/{slide.lower()}.json"
