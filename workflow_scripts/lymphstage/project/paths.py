"""Every path under `results`. Called without arguments, a method returns the pattern for a rule."""

from dataclasses import dataclass
from pathlib import Path

from lymphstage.project.model_folder import ModelFolder

EXPERIMENT, SLIDE, KEY, SCOPE = "{experiment}", "{slide}", "{key}", "{scope}"
TEST, VALIDATION, FOLDS = "test", "validation", "folds"
# For what can be deleted at the cost of a little time.
SCRATCH = Path(".snakemake/lymphstage")


def exports(folder: Path, slide: str) -> list[Path]:
    return [
        folder / f"exports/{name}"
        for name in (f"{slide}.geojson", f"{slide}.xml", f"{slide}.tif", f"final/{slide}.tif")
    ]


def outdated(table: Path) -> Path:
    """Where a table waits from the time that it is out of date until it is replaced."""
    return table.with_suffix(".outdated.csv")


@dataclass(frozen=True)
class Results:
    root: Path

    def experiment_names(self) -> list[str]:
        """Return those that have a folder here, whether or not the config still lists them."""
        return sorted(path.name for path in self.root.glob("experiments/*"))

    def mask(self, key: str = KEY, slide: str = SLIDE) -> Path:
        return self.root / f"masks/{key}/{slide}.h5"

    def quality(self, key: str = KEY, slide: str = SLIDE) -> Path:
        return self.root / f"quality/{key}/{slide}.h5"

    def outlines(self, slide: str = SLIDE) -> Path:
        return self.root / f"outlines/{slide}.json"

    def cache(self, key: str = KEY, slide: str = SLIDE) -> Path:
        return self.root / f"caches/{key}/{slide}.h5"

    def backbone(self, key: str = KEY) -> Path:
        return self.root / f"backbones/{key}.safetensors"

    def tissue_model(self, key: str = KEY) -> Path:
        return ModelFolder(self.root / f"tissue_models/{key}").tissue

    def hard_negatives(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"caches/hard_negatives/{experiment}/{slide}.h5"

    def features(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/features/{slide}.h5"

    def cross_validation(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/cross_validation.csv"

    def model(self, experiment: str = EXPERIMENT) -> ModelFolder:
        return ModelFolder(self.root / f"experiments/{experiment}/model")

    def refitted_model(self, experiment: str = EXPERIMENT) -> ModelFolder:
        return ModelFolder(self.root / f"experiments/{experiment}/refitted_model")

    def history(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/training.csv"

    def map(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/maps/{slide}.h5"

    def detections(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/detections/{slide}.csv"

    def finding(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/findings/{slide}.json"

    def check(self, experiment: str = EXPERIMENT, slide: str = SLIDE) -> Path:
        return self.root / f"experiments/{experiment}/checks/{slide}.json"

    def slides(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/slides.csv"

    def patients(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/patients.csv"

    def submission(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"experiments/{experiment}/camelyon17.csv"

    def evaluation(self, experiment: str = EXPERIMENT, scope: str = SCOPE) -> Path:
        return self.root / f"experiments/{experiment}/{scope}.json"

    def metrics(self, scope: str = TEST) -> Path:
        return self.root / ("metrics.csv" if scope == TEST else f"{scope}.csv")

    def report(self, scope: str = TEST) -> Path:
        return self.root / ("report.html" if scope == TEST else f"{scope}.html")

    def exports(self, experiment: str, slide: str) -> list[Path]:
        return exports(self.root / f"experiments/{experiment}", slide)

    @property
    def report_folder(self) -> Path:
        return self.root / "report"

    def report_parts(self, scope: str) -> Path:
        """The figures, the tables, the crops and the slides' pages."""
        return self.report_folder / scope

    def report_index(self, scope: str) -> Path:
        return self.report_folder / ("index.html" if scope == TEST else f"{scope}.html")

    def thumbnail(self, slide: str) -> list[Path]:
        return [self.report_folder / f"thumbnails/{slide}.{ending}" for ending in ("jpg", "json")]

    def layers(self, experiment: str, slide: str) -> list[Path]:
        return [
            self.report_folder / f"layers/{experiment}/{slide}.{ending}" for ending in ("map.png", "mask.png", "json")
        ]

    def checkpoint(self, experiment: str, key: str) -> Path:
        return self.root / f"experiments/{experiment}/checkpoints/{key}.pt"

    @property
    def checksums(self) -> Path:
        return self.root / "records/checksums"

    @property
    def runs(self) -> Path:
        return self.root / "records/runs"

    def run(self, name: str) -> Path:
        return self.runs / f"{name}.json"

    def record(self, task: str) -> Path:
        return self.root / f"records/{task}.json"

    def marker(self, task: str) -> Path:
        return self.root / f"records/{task}.started"

    def receipt(self, task: str) -> Path:
        return self.root / f"logs/{task}.done"

    def log(self, task: str) -> Path:
        return self.root / f"logs/{task}.log"

    @property
    def undeclared(self) -> Path:
        """The pattern of the results whose rules declare only a receipt."""
        per_experiment = "experiments/[^/]+/(maps|detections|findings|checks|features|exports)"
        per_slide = f"(masks|quality|outlines|caches|{per_experiment})/.+"
        return self.root / f"{{result,{per_slide}|experiments/[^/]+/model/(weights.safetensors|model.json)}}"
