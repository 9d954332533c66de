# lymphstage: from a sheet of H&E lymph-node slides to detectors, patient stages and a report.
#
# Each rule under rules/ declares one step: the files that it reads and writes, the settings that it depends on, and
# the module that does the work. docs/development.md has a diagram, a glossary, and a recipe for adding a step.

from snakemake.utils import min_version

from lymphstage.engine.wiring import Wiring
from lymphstage.pipeline import costs
from lymphstage.pipeline.lookups import expanded, of_each
from lymphstage.pipeline.steps import Step
from lymphstage.project.paths import TEST, VALIDATION

min_version("9.27")

wiring = Wiring.of(workflow, config)
plan, results = wiring.plan, wiring.plan.results
# What a rule can ask of the sheet, and of the config for the experiment at hand.
sheet, experiment = wiring.sheet, wiring.experiment

RESULTS, EXPERIMENT, MODEL = results.root, results.experiment(), results.model()
# Each seed and fold of an experiment counts as one here.
EXPERIMENTS = list(plan.experiments)
TRAINED_HERE = [name for name in EXPERIMENTS if plan.experiments[name].model.trained_here]


include: "rules/slides.smk"
include: "rules/inference.smk"
include: "rules/training.smk"
include: "rules/heads.smk"
include: "rules/ensembles.smk"
include: "rules/staging.smk"
include: "rules/report.smk"


rule all:
    """Shareable models, slide categories, patient stages, and the report on the test slides."""
    default_target: True
    input:
        rules.test_report.output.page,
        expand(rules.stage.output.patient_table, experiment=EXPERIMENTS),
        expand(rules.identify.output.card, experiment=[name for name in EXPERIMENTS if plan.experiments[name].repeat]),
        expand(rules.fisher.output.tasks, experiment=[name for name in TRAINED_HERE if name not in HEADS + ENSEMBLES]),
        expand(rules.carry_encoder.output.encoder, experiment=[name for name in TRAINED_HERE if name in ENCODED]),


rule validate:
    """FROC and AUC on the val slides, for choosing settings. No test slide is mapped."""
    input:
        rules.validation_report.output.page,


rule cross_validate:
    """Kappa, precision, recall and F-score of each slide classifier, in folds of the stager's patients."""
    input:
        expand(rules.folds.output.table, experiment=TRAINED_HERE),


include: "rules/jobs.smk"
