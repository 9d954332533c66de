# Scoring and showing. The {scope} is the test and stage_val slides, or for choosing settings the val slides.

from lymphstage.report.methods import about_experiments

# Validation gives no categories, so that it need not wait for the stager's slides to be mapped.
IS_TEST = lambda wildcards: wildcards.scope == TEST
SHOWING = lambda wildcards: plan.showing(wildcards.slide)
STAGING = lambda wildcards: plan.staging(wildcards.slide)
IS_REVIEWED = lambda wildcards: wildcards.slide in plan.verdict_files
# Archiving a slide leaves its crops as they are. Bringing it back cuts those that it has had to go without.
ONLY_ARCHIVED = lambda earlier, now: now == earlier | {"file at hand": False}


rule identify:
    """Note which seed and fold of which experiment a folder holds."""
    output:
        card=results.run_card(),
    localrule: True
    params:
        Step("card of the run", version=1),
        identity=experiment.value("run_card"),
    shell:
        "job lymphstage.steps.identify"


rule evaluate:
    """Score one experiment on each cohort."""
    input:
        findings=expanded(rules.detect.output.finding, slide=sheet.scored),
        detections=expanded(rules.detect.output.detections, slide=sheet.scored),
        tumours=expanded(rules.outlines.output.tumour, slide=sheet.scored.outlined),
        features=expanded(rules.features.output.features, slide=sheet.scored).only_if(TWO_STAGES).only_if(IS_TEST),
        checks=expanded(rules.check.output.check, slide=sheet.scored).only_if(IS_TEST),
        forests=FORESTS.only_if(IS_TEST),
        calibration=CALIBRATION.only_if(IS_TEST),
        fitted_with=FITTED_WITH.only_if(IS_TEST),
    output:
        evaluation=EXPERIMENT / "{scope}.json",
    params:
        Step("evaluation", version=3, tolerant=True),
        slides=sheet.scored.cells("split", "cohort", "label", "patient", "node", "exhaustive"),
        application=APPLICATION.only_if(IS_TEST),
        staged_datasets=plan.staged_datasets,
        metrics=plan.metrics.model_copy(update={"by": ()}),
    shell:
        "job lymphstage.steps.evaluate"


rule crops:
    """Cut out the places that decide a slide's category, and its best detections, for all experiments at once."""
    input:
        slide_file=sheet.file("file"),
        findings=expanded(rules.detect.output.finding, experiment=SHOWING),
        detections=expanded(rules.detect.output.detections, experiment=SHOWING),
        checks=expanded(rules.check.output.check, experiment=STAGING),
        judged=expanded(rules.judge.output.judged, experiment=STAGING).only_if(IS_REVIEWED),
    output:
        picture=results.report_folder / "crops/{slide}.jpg",
        listing=results.report_folder / "crops/{slide}.json",
    params:
        Step("sheet of crops", version=2, harmless=ONLY_ARCHIVED),
        mpp=sheet.cell("mpp"),
        scan=lambda wildcards: plan.slides[wildcards.slide].file.fingerprint,
        file_at_hand=lambda wildcards: plan.slides[wildcards.slide].file.path.exists(),
    shell:
        "job lymphstage.steps.crops"


for scope in (TEST, VALIDATION):
    cohort = sheet.in_report(scope)

    rule:
        """Gather all experiments' metrics into a table and a report, with a page for each slide and patient."""
        name:
            f"{scope}_report"
        input:
            evaluations=expanded(rules.evaluate.output.evaluation, experiment=EXPERIMENTS, scope=scope),
            calls=expanded(rules.stage.output.calls, experiment=EXPERIMENTS if scope == TEST else []),
            patients=expanded(rules.stage.output.patient_table, experiment=EXPERIMENTS if scope == TEST else []),
            findings=of_each(
                [] if scope == TEST else EXPERIMENTS, scope, expanded(rules.detect.output.finding, slide=sheet.shown)
            ),
            detections=of_each(EXPERIMENTS, scope, expanded(rules.detect.output.detections, slide=sheet.shown)),
            layers=of_each(EXPERIMENTS, scope, expanded(rules.detect.output.box, slide=sheet.shown)),
            thumbnails=expanded(rules.thumbnail.output.box, slide=cohort),
            crops=expanded(rules.crops.output.listing, slide=cohort),
            tumours=expanded(rules.outlines.output.tumour, slide=cohort.outlined),
            weights=expanded(results.model().weights, experiment=TRAINED_HERE),
            histories=expanded(rules.train.log.history, experiment=TRAINED_HERE),
        output:
            table=results.metrics(scope),
            page=results.report(scope),
            front_page=results.report_index(scope),
            parts=report(
                directory(results.report_parts(scope)),
                patterns=["{name}.svg", "{name}.csv", "{name}.tex"],
                category="Figures and tables",
            ),
            arrivals=RESULTS / f"arrivals/{scope}.json",
        params:
            Step("report", version=6, tolerant=True, summary=True, name=f"report/{scope}"),
            slides=cohort.cells(
                "split",
                "cohort",
                "label",
                "patient",
                "node",
                "file",
                "mpp",
                "annotation",
                "mask",
                extra=plan.metrics.by,
            ),
            experiments=about_experiments(plan.experiments),
            metrics=plan.metrics,
        shell:
            "job lymphstage.steps.report"
