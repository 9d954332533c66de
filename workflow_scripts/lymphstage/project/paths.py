"""Every path under `results`. Called without arguments, a method returns the pattern for a rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lymphstage.project.model_folder import ModelFolder

EXPERIMENT, SLIDE, KEY, SCOPE = "{experiment}", "{slide}", "{key}", "{scope}"
TEST, VALIDATION = "test", "validation"


@dataclass(frozen=True)
class Results:
    root: Path

    def mask(self, key: str = KEY, slide: str = SLIDE) -> Path:
        return self.root / f"masks/{key}/{slide}.h5"

    def outlines(self, slide: str = SLIDE) -> Path:
        return self.root / f"outlines/{slide}.json"

    def cache(self, key: str = KEY, slide: str = SLIDE) -> Path:
        return self.root / f"caches/{key}/{slide}.h5"

    def model(self, experiment: str = EXPERIMENT) -> ModelFolder:
        return ModelFolder(self.root / f"experiments/{experiment}/model")

    def history(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/training.csv"

    def map(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/maps/{slide}.h5"

    def detections(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/detections/{slide}.csv"

    def finding(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/findings/{slide}.json"

    def slides(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/slides.csv"

    def patients(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/patients.csv"

    def evaluation(self, experiment: str = EXPERIMENT, scope: str = SCOPE) -> Path:
        return self.root / f"experiments/{experiment}/{scope}.json"

    def metrics(self, scope: str = TEST) -> Path:
        return self.root / ("metrics.csv" if scope == TEST else f"{scope}.csv")

    def report(self, scope: str = TEST) -> Path:
        return self.root / ("report.html" if scope == TEST else f"{scope}.html")

    def record(self, job: str, wildcards: Mapping[str, str]) -> Path:
        return self.root / f"records/{job}/{'/'.join(wildcards[name] for name in sorted(wildcards))}.json"

    def log(self, *names: str) -> Path:
        return self.root / f"logs/{'/'.join(names)}.log"
