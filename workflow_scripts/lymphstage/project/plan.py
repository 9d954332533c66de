"""The plan: the config and the sheet, checked and resolved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from lymphstage.errors import refuse
from lymphstage.project.config import check_config
from lymphstage.project.data_checks import run_faults, with_usable_stager
from lymphstage.project.experiments import Experiment
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.given_embeddings import find_embeddings
from lymphstage.project.groups import group_faults
from lymphstage.project.model_sources import Backbone
from lymphstage.project.paths import TEST, Results
from lymphstage.project.repeating import runs_of, sheets_of
from lymphstage.project.resolving import resolve_experiments
from lymphstage.project.rows import STAGED_SPLITS, SlideRow, Source, Split
from lymphstage.project.run_settings import MetricSettings, OutlineSettings, Resources, SlurmSettings
from lymphstage.project.runs import ExperimentRun
from lymphstage.project.section import Section
from lymphstage.project.sheet import read_sheet
from lymphstage.project.verdict_files import VerdictFolder, find_verdicts, taught_rows


class Plan(Section):
    results: Results
    slides: dict[str, SlideRow]
    # By the names of their runs: each seed and fold counts as an experiment.
    experiments: dict[str, Experiment]
    staging_schemes: dict[str, str]
    outlines: OutlineSettings
    metrics: MetricSettings
    resources: Resources
    slurm: SlurmSettings
    # For each folder of another tool's features, each slide's file.
    given_embeddings: dict[Path, dict[str, Source]] = Field(default_factory=dict)
    verdicts: Path = Path("verdicts")
    # By slide, for those that readers have judged.
    verdict_files: dict[str, list[Source]] = Field(default_factory=dict)
    custom: dict[str, Any] = Field(default_factory=dict)

    @property
    def staged_datasets(self) -> tuple[str, ...]:
        """Those with breast stages, on which kappa is measured."""
        return tuple(name for name, scheme in self.staging_schemes.items() if scheme == "pn")

    @classmethod
    def from_config(cls, values: Mapping[str, Any]) -> Self:
        config = check_config(values)
        results = Results(config.results)
        fingerprints = Fingerprints.of(results)
        experiments = resolve_experiments(config, fingerprints)
        rows = read_sheet(config.slides, fingerprints)
        experiments = runs_of(experiments, rows, results)
        held_out = {slide for each in experiments.values() for slide in each.run.held_out}
        verdicts = VerdictFolder(config.verdicts)
        staged = [row for row in rows if row.split in STAGED_SPLITS or row.slide in held_out]
        verdict_files = find_verdicts(verdicts, staged, fingerprints)
        if taught := list(taught_rows(verdicts, rows, fingerprints)):
            rows = sorted([*rows, *taught], key=lambda row: row.slide)
        if verdict_files:
            fingerprints.save()
        sheets = sheets_of(experiments, rows)
        refuse("The config", run_faults(experiments, sheets))
        refuse("The config", list(group_faults([row for row in rows if row.label], config.metrics.by)))
        folders = filter(None, {each.given_embeddings for each in experiments.values()})
        return cls(
            results=results,
            slides={row.slide: row for row in rows},
            experiments={name: with_usable_stager(each, sheets[name]) for name, each in experiments.items()},
            staging_schemes=dict(sorted(config.staging_schemes.items())),
            outlines=config.outlines,
            metrics=config.metrics,
            resources=config.resources,
            slurm=config.slurm,
            given_embeddings={folder: find_embeddings(folder, rows, fingerprints) for folder in folders},
            verdicts=config.verdicts,
            verdict_files=verdict_files,
            custom=config.custom,
        )

    @property
    def runs_by_experiment(self) -> dict[str, list[Experiment]]:
        """By the names in the config."""
        runs = defaultdict(list)
        for each in self.experiments.values():
            runs[each.run.experiment].append(each)
        return dict(runs)

    @cached_property
    def sheets(self) -> dict[str, Sequence[SlideRow]]:
        return sheets_of(self.experiments, list(self.slides.values()))

    def rows(self, *splits: Split, of: Experiment | None = None) -> list[SlideRow]:
        """Return slides by the splits of the sheet, or by those that they have for one experiment."""
        return [row for row in (self.sheets[of.name] if of else self.slides.values()) if row.split in splits]

    def training_rows(self, experiment: Experiment, *splits: Split) -> list[SlideRow]:
        return [row for row in self.rows(*splits, of=experiment) if experiment.learns_from(row)]

    def mined_rows(self, experiment: Experiment) -> list[SlideRow]:
        """Return the slides on which a detection away from the outlines is known to be false."""
        return [
            row for row in self.training_rows(experiment, Split.TRAIN) if row.exhaustive and experiment.hard_negatives
        ]

    def masked_rows(self) -> list[SlideRow]:
        return [row for row in self.rows(Split.TRAIN, Split.VAL) if row.mask]

    def staged_rows(self, experiment: Experiment | None = None) -> list[SlideRow]:
        """A fold leaves out its stage_train slides, which other folds judge."""
        if experiment and experiment.folds:
            return self.rows(Split.TEST, Split.PREDICT, of=experiment)
        return self.rows(*STAGED_SPLITS)

    def calibration_rows(self, experiment: Experiment) -> list[SlideRow]:
        """Return the stage_train slides, and for a learnt dataset that has none, its val slides."""
        rows = self.rows(Split.STAGE_TRAIN, of=experiment)
        lacking = self._learnt_datasets(experiment) - {row.dataset for row in rows}
        return rows + [row for row in self.rows(Split.VAL, of=experiment) if row.dataset in lacking]

    def _learnt_datasets(self, experiment: Experiment) -> set[str]:
        parents = (self.experiments[each.name] for each in experiment.inherited if each.trained_here)
        return set(experiment.datasets).union(*map(self._learnt_datasets, parents))

    def refits(self, experiment: Experiment) -> bool:
        """Whether a model from elsewhere gets a stager from this sheet."""
        return not experiment.model.trained_here and bool(self.rows(Split.STAGE_TRAIN))

    def scored_rows(self, scope: str, experiment: Experiment) -> list[SlideRow]:
        if scope == TEST:
            return self.rows(Split.STAGE_VAL, Split.TEST, of=experiment)
        run = experiment.run
        return [row for row in self.rows(Split.VAL) if run.judges(row.slide)]

    def shown_rows(self, scope: str, experiment: Experiment) -> list[SlideRow]:
        """Return the slides of which a report shows the experiment's results."""
        return self.staged_rows(experiment) if scope == TEST else self.scored_rows(scope, experiment)

    def reported_rows(self, scope: str) -> list[SlideRow]:
        distinct = {(each.folds, each.fold): each for each in self.experiments.values()}
        shown = {row.slide for each in distinct.values() for row in self.shown_rows(scope, each)}
        return [row for row in self.slides.values() if row.slide in shown]

    def staging(self, slide: str) -> list[str]:
        """Return the experiments that give a slide a category."""
        return self._judging(slide, self.slides[slide].split in STAGED_SPLITS)

    def showing(self, slide: str) -> list[str]:
        """Return the experiments whose results on a slide either report shows."""
        return self._judging(slide, self.slides[slide].split != Split.TRAIN)

    def _judging(self, slide: str, without_folds: bool) -> list[str]:
        plain, folded = self._by_folding
        return (plain if without_folds else []) + [run.name for run in folded if run.judges(slide)]

    @cached_property
    def _by_folding(self) -> tuple[list[str], list[ExperimentRun]]:
        """The names of the runs without folds, and the other runs. Each slide's crops ask for them."""
        runs = [each.run for each in self.experiments.values()]
        return [run.name for run in runs if not run.fold], [run for run in runs if run.fold]

    def staged_rows_with_siblings(self, experiment: Experiment) -> list[SlideRow]:
        """Add every other slide of the patients who are to be staged, also those that are never mapped."""
        staged = self.staged_rows(experiment)
        slides, patients = {row.slide for row in staged}, {row.patient for row in staged if row.patient}
        return [row for row in self.sheets[experiment.name] if row.slide in slides or row.patient in patients]

    def experiment_for(self, name_or_key: str) -> Experiment:
        """Return an experiment by its name, or else one of those that share a key's masks, caches or embeddings."""
        if name_or_key in self.experiments:
            return self.experiments[name_or_key]
        return next(each for each in self.experiments.values() if name_or_key in each.keys)

    def given_file(self, name_or_key: str, slide: str) -> Source | None:
        folder = self.experiment_for(name_or_key).given_embeddings
        return self.given_embeddings[folder].get(slide) if folder else None

    def backbone(self, key: str) -> Backbone:
        backbones = (each for one in self.experiments.values() for each in (one.backbone, one.slide_backbone))
        return next(each for each in backbones if each and each.key == key)
