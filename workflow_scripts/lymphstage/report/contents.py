"""All that a report shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pydantic import TypeAdapter

from lymphstage.metrics.evaluation import Evaluation
from lymphstage.metrics.study import Study
from lymphstage.project.groups import groups_of
from lymphstage.project.rows import SlideRow
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.table import Cells
from lymphstage.quality.doubts import needs_review
from lymphstage.report.arrivals import News
from lymphstage.report.methods import About
from lymphstage.report.pooling import pooled
from lymphstage.staging.calls import Call
from lymphstage.staging.patients import Patient
from lymphstage.storage import from_cell

_PATIENT = TypeAdapter(Patient)


class Outcome(NamedTuple):
    """One experiment's results. The val slides have no checks, no categories, and no patients."""

    about: About
    evaluation: Evaluation
    calls: Mapping[str, Call]
    patients: Mapping[str, Cells]
    history: Sequence[Cells]
    # The fingerprint of the model's weights.
    weights: str

    def patient(self, name: str) -> Patient:
        cells = {column: from_cell(cell) or None for column, cell in self.patients[name].items()}
        return _PATIENT.validate_python(cells | {"note": cells["note"] or ""})

    @property
    def to_review(self) -> list[str]:
        return [slide for slide, call in self.calls.items() if call.doubts]

    @property
    def sources(self) -> list[str]:
        """Where the categories come from, which can differ by dataset."""
        return list(dict.fromkeys(call.source for call in self.calls.values() if call.source))


@dataclass(frozen=True)
class Contents:
    scope: str
    rows: Mapping[str, SlideRow]
    outcomes: Mapping[str, Outcome]
    faulty_outlines: Mapping[str, str]
    settings: MetricSettings
    made: str
    project: str
    news: News

    @cached_property
    def rows_by_patient(self) -> dict[str, list[SlideRow]]:
        rows = defaultdict(list)
        for row in self.rows.values():
            if row.patient:
                rows[row.patient].append(row)
        return dict(rows)

    def judging(self, slide: str) -> dict[str, Outcome]:
        """Return the outcomes that have the slide. A fold has only those that it holds out."""
        return {name: outcome for name, outcome in self.outcomes.items() if slide in outcome.calls}

    def troubles(self, slide: str) -> dict[str, list[str]]:
        """Return the experiments in which a slide has each status other than `ok`."""
        troubles = defaultdict(list)
        for name, outcome in self.judging(slide).items():
            if not (call := outcome.calls[slide]).resolved:
                troubles[call.status].append(name)
            if call.review and call.review.note:
                troubles[call.review.note].append(name)
        if why := self.faulty_outlines.get(slide):
            troubles[f"left out of FROC: {why}"] = list(self.judging(slide))
        return troubles

    @property
    def troubled(self) -> list[tuple[str, str, list[str]]]:
        """Each trouble with its slide and experiments, those that need review first."""
        troubled = [(slide, *trouble) for slide in self.rows for trouble in self.troubles(slide).items()]
        return sorted(troubled, key=lambda each: not needs_review(each[1]))

    @cached_property
    def runs(self) -> dict[str, list[Outcome]]:
        """By the name that their experiment has in the config."""
        runs = defaultdict(list)
        for outcome in self.outcomes.values():
            runs[outcome.about.run.experiment].append(outcome)
        return dict(runs)

    @cached_property
    def study(self) -> Study:
        groups, entries = groups_of(self.rows.values(), self.settings.by), {}
        for name, runs in self.runs.items():
            parent = runs[0].about.parent and self.outcomes[runs[0].about.parent].about.run.experiment
            entries[name] = pooled([(run.about.run, run.evaluation) for run in runs], groups, parent, self.settings)
        return Study(entries)
