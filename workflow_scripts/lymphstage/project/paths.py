"""The paths under `results` that more than the rules must know. The rules name all others themselves."""

from dataclasses import dataclass
from pathlib import Path

from lymphstage.project.model_folder import ModelFolder

EXPERIMENT = "{experiment}"
TEST, VALIDATION = "test", "validation"
# For what can be deleted at the cost of a little time.
SCRATCH = Path(".snakemake/lymphstage")


def exports(folder: Path, slide: str) -> list[Path]:
    return [
        folder / f"exports/{name}"
        for name in (f"{slide}.geojson", f"{slide}.xml", f"{slide}.tif", f"final/{slide}.tif")
    ]


def outdated(table: Path) -> Path:
    """Where a table waits from the time that it is out of date until it is replaced."""
    return table.with_suffix(f".outdated{table.suffix}")


def banner_style(folder: Path) -> Path:
    """The style sheet by which all pages in a folder show that they are out of date. Otherwise it is empty."""
    return folder / "banner.css"


@dataclass(frozen=True)
class RunFolder:
    """What the processes of one run tell each other."""

    path: Path

    @property
    def jobs(self) -> Path:
        return self.path / "jobs.json"

    @property
    def all_orders(self) -> Path:
        return self.path / "orders"

    def orders(self, job: str) -> Path:
        return self.all_orders / f"{job}.json"

    def progress(self, job: str) -> Path:
        return self.path / f"progress/{job}.json"

    @property
    def pulse(self) -> Path:
        """The controller's sign of life."""
        return self.path / "controller.json"


@dataclass(frozen=True)
class Results:
    """Called without an experiment, a method returns the pattern for a rule."""

    root: Path

    def experiment_names(self) -> list[str]:
        """Return those that have a folder here, whether or not the config still lists them."""
        return sorted(path.name for path in self.root.glob("experiments/*"))

    def experiment(self, name: str = EXPERIMENT) -> Path:
        return self.root / "experiments" / name

    def model(self, experiment: str = EXPERIMENT) -> ModelFolder:
        return ModelFolder(self.experiment(experiment) / "model")

    def run_card(self, experiment: str = EXPERIMENT) -> Path:
        """Says which seed and fold of which experiment a folder holds."""
        return self.experiment(experiment) / "run.json"

    def slides(self, experiment: str = EXPERIMENT) -> Path:
        return self.experiment(experiment) / "slides.csv"

    def patients(self, experiment: str = EXPERIMENT) -> Path:
        return self.experiment(experiment) / "patients.csv"

    def calls(self, experiment: str = EXPERIMENT) -> Path:
        return self.root / f"calls/{experiment}.json"

    def submission(self, experiment: str = EXPERIMENT) -> Path:
        return self.experiment(experiment) / "camelyon17.csv"

    def metrics(self, scope: str = TEST) -> Path:
        return self.root / ("metrics.csv" if scope == TEST else f"{scope}.csv")

    def report(self, scope: str = TEST) -> Path:
        return self.root / ("report.html" if scope == TEST else f"{scope}.html")

    @property
    def report_folder(self) -> Path:
        return self.root / "report"

    def thumbnail(self, slide: str = "{slide}") -> tuple[Path, Path]:
        """The picture, and its place on the slide."""
        return self.report_folder / f"thumbnails/{slide}.jpg", self.report_folder / f"thumbnails/{slide}.json"

    def report_parts(self, scope: str) -> Path:
        """The figures, the tables, the crops, and the pages of slides and patients."""
        return self.report_folder / scope

    def report_index(self, scope: str) -> Path:
        return self.report_folder / ("index.html" if scope == TEST else f"{scope}.html")

    def on_staged_slides(self) -> list[Path]:
        """Return the tables and pages that a further slide puts out of date."""
        names, tables = self.experiment_names(), (self.slides, self.patients, self.submission)
        report = [self.metrics(), self.report(), self.report_index(TEST), self.report_parts(TEST)]
        return [table(name) for name in names for table in tables] + report

    @property
    def records(self) -> Path:
        return self.root / "records"

    @property
    def checksums(self) -> Path:
        return self.records / "checksums"

    def rates(self, cluster: bool) -> Path:
        return self.records / f"rates/{'cluster' if cluster else 'local'}.json"

    @property
    def spares(self) -> Path:
        return self.records / "spares"

    @property
    def runs(self) -> Path:
        return self.records / "runs"

    def plan(self, run: str) -> Path:
        return self.runs / f"{run}.json"

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.root / f"logs/runs/{name}")

    def run_folders(self) -> list[RunFolder]:
        """The newest comes last."""
        return [RunFolder(path) for path in sorted(self.root.glob("logs/runs/*"))]

    def receipt(self, job: str) -> Path:
        return self.root / f"logs/{job}.done"

    def log(self, job: str) -> Path:
        return self.root / f"logs/{job}.log"
