# lymphstage: from a sheet of H&E lymph-node slides to detectors, patient stages and a report.

from snakemake.utils import min_version

from lymphstage.cli.wiring import Wiring
from lymphstage.project.paths import TEST, VALIDATION
from lymphstage.project.rows import ID_PATTERN

min_version("9.27")

jobs = Wiring(workflow, config)
plan, results = jobs.plan, jobs.plan.results
shell.prefix(jobs.shell_prefix)


wildcard_constraints:
    slide=ID_PATTERN,
    experiment=ID_PATTERN,
    key="[0-9a-f]+",
    scope=f"{TEST}|{VALIDATION}",


onstart:
    jobs.start()


onsuccess:
    jobs.finish()


onerror:
    jobs.finish()


include: "rules/slides.smk"
include: "rules/training.smk"
include: "rules/inference.smk"
include: "rules/quality.smk"
include: "rules/two_stage.smk"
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


rule cross_validate:
    """Kappa, precision, recall and F-score of each slide classifier, in folds of the stager's patients."""
    input:
        [results.cross_validation(name) for name, each in plan.experiments.items() if each.model.trained_here],


rule result:
    """A detector, or one slide's result, asked for by its path."""
    input:
        jobs.receipt_for,
    output:
        update(results.undeclared),
    log:
        results.log("result/{result}"),
    localrule: True
    conda:
        "envs/lymphstage.yaml"
    shell:
        "touch --no-create {output:q}"
