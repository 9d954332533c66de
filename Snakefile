# lymphstage: from a sheet of H&E lymph-node slides to detectors, patient stages and a report.

from snakemake.utils import min_version

from lymphstage.cli.launcher import JOB_FUNCTION, RuleNeeds, load_plan, stop_idle_scheduling
from lymphstage.project.needs import Needs
from lymphstage.project.paths import TEST, VALIDATION
from lymphstage.project.rows import ID_PATTERN

min_version("9.27")
shell.prefix(JOB_FUNCTION)

plan = load_plan(workflow, config)
results = plan.results
needs = RuleNeeds(workflow, Needs(plan))


wildcard_constraints:
    slide=ID_PATTERN,
    experiment=ID_PATTERN,
    key="[0-9a-f]+",
    scope=f"{TEST}|{VALIDATION}",


onstart:
    plan.freeze()
    stop_idle_scheduling(workflow)


include: "rules/slides.smk"
include: "rules/training.smk"
include: "rules/inference.smk"
include: "rules/staging.smk"
include: "rules/report.smk"


rule all:
    """Shareable models, slide categories, patient stages, and the report on the test slides."""
    default_target: True
    input:
        results.report(TEST),
        [results.patients(name) for name in plan.experiments],
        [results.model(name).fisher for name, each in plan.experiments.items() if each.model.trained_here],


rule validate:
    """FROC and AUC on the val slides, for choosing settings. No test slide is mapped."""
    input:
        results.report(VALIDATION),
