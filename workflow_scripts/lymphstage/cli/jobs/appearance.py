from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.quality.appearance import Appearance
from lymphstage.quality.measures import Measures
from lymphstage.quality.traits import Traits
from lymphstage.scheduling.records import Records
from lymphstage.scheduling.tasks import Task


def run(plan: Plan, experiment: Experiment) -> None:
    key, folder, records = experiment.mask_key, experiment.model.folder, Records(plan.results)
    slides = (row.slide for row in plan.training_rows(experiment, Split.TRAIN))
    measured = (slide for slide in slides if not records.failure(Task("quality", key=key, slide=slide)))
    appearance = Appearance.of(Traits(Measures.load(plan.results.quality(key, slide))) for slide in measured)
    for parent in experiment.parents:
        appearance |= Appearance.load(parent.folder.appearance)
    appearance.save(folder.appearance)
    folder.keep(folder.appearance)
