# From the findings on many slides to slide categories and patient stages.

from lymphstage.project.model_folder import ModelFolder

TWO_STAGES = experiment.setting("stager.kind.has_networks")
SLIDE_BACKBONE = expanded(rules.fetch.output.fetched, key=experiment.value("slide_backbone.key"))
APPLICATION = experiment.setting("application")
REFITTED = ModelFolder(EXPERIMENT / "refitted_model")


rule slide_networks:
    """For Xiao's two stages: train the two VGG16s on the stage_train maps."""
    input:
        maps=expanded(rules.map.output.heat, slide=sheet.stage_train),
        backbone=SLIDE_BACKBONE,
    output:
        networks=MODEL.slide_networks,
    params:
        Step("pair of slide networks", version=1, cost=costs.slide_training, kept=True),
        slides=sheet.stage_train.cells("label"),
        threshold=THRESHOLD,
        stager=NETWORKS_OF_STAGER,
    shell:
        "job lymphstage.steps.slide_networks"


rule stager:
    """Fit the forest that gives a slide the model's own category, and store how the model is applied."""
    input:
        weights=rules.train.output.weights,
        findings=expanded(rules.detect.output.finding, slide=sheet.stage_train),
        features=expanded(rules.features.output.features, slide=sheet.stage_train).only_if(TWO_STAGES),
        tissue_model=experiment.file("tissue_model"),
        trained_network=TRAINED_TISSUE_NETWORK,
    output:
        forests=MODEL.stager,
        settings=MODEL.settings,
        tissue_copy=MODEL.tissue,
    params:
        Step("stager", version=1, kept=True, written_if={"tissue_copy": experiment.value("uses_tissue_network")}),
        slides=sheet.stage_train.cells("label"),
        application=APPLICATION,
    shell:
        "job lymphstage.steps.stager"


rule calibrate:
    """Fit the operating point, and cross-validate the forest."""
    input:
        forests=rules.stager.output.forests,
        checks=expanded(rules.check.output.check, slide=sheet.for_calibration),
        findings=expanded(rules.detect.output.finding, slide=sheet.stage_train),
        features=expanded(rules.features.output.features, slide=sheet.stage_train).only_if(TWO_STAGES),
    output:
        calibration=MODEL.calibration,
    params:
        Step("calibration", version=1, tolerant=True, kept=True),
        slides=sheet.for_calibration.cells("label", "patient", "file"),
        application=APPLICATION,
    shell:
        "job lymphstage.steps.calibrate"


rule refit:
    """Copy a model from elsewhere, with a stager and a calibration from this sheet's slides."""
    input:
        model=experiment.model_files(),
        checks=expanded(rules.check.output.check, slide=sheet.stage_train),
        findings=expanded(rules.detect.output.finding, slide=sheet.stage_train),
        features=expanded(rules.features.output.features, slide=sheet.stage_train).only_if(TWO_STAGES),
        tissue_model=experiment.file("tissue_model"),
        trained_network=TRAINED_TISSUE_NETWORK,
    output:
        forests=REFITTED.stager,
        calibration=REFITTED.calibration,
        settings=REFITTED.settings,
        copies=[REFITTED.weights, REFITTED.card],
    params:
        Step("refitted stager", version=1, tolerant=True),
        slides=sheet.stage_train.cells("label", "patient", "file"),
        application=APPLICATION,
    shell:
        "job lymphstage.steps.refit"


# What gives a slide its category: the refitted model's parts where there is one, and otherwise the model's own.
FORESTS = experiment.staging_file("stager", REFITTED)
CALIBRATION = experiment.staging_file("calibration", REFITTED)
FITTED_WITH = experiment.staging_file("settings", REFITTED)


rule judge:
    """Lay readers' verdicts over a map: their lesions take the place of the regions that they have judged."""
    input:
        heat=rules.map.output.heat,
        measures=expanded(rules.quality.output.measures, key=MASK_KEY),
        check=rules.check.output.check,
        verdicts=sheet.verdicts(),
    output:
        judged=EXPERIMENT / "judged/{slide}.json",
    params:
        Step("reviewed check", version=1),
        threshold=THRESHOLD,
    shell:
        "job lymphstage.steps.judge"


rule stage:
    """Categorise the slides, let readers' verdicts decide, and stage the patients."""
    input:
        findings=expanded(rules.detect.output.finding, slide=sheet.staged),
        features=expanded(rules.features.output.features, slide=sheet.staged).only_if(TWO_STAGES),
        checks=expanded(rules.check.output.check, slide=sheet.staged),
        judged=expanded(rules.judge.output.judged, slide=sheet.reviewed),
        verdicts=sheet.all_verdicts(),
        forests=FORESTS,
        calibration=CALIBRATION,
        fitted_with=FITTED_WITH,
    output:
        slide_table=results.slides(),
        patient_table=results.patients(),
        submission=results.submission(),
        calls=results.calls(),
    params:
        Step("stage table", version=5, tolerant=True, summary=True),
        slides=sheet.staged_with_siblings.cells("split", "patient", "node", "nodes_on_slide", "file"),
        application=APPLICATION,
        staging_schemes=plan.staging_schemes,
    shell:
        "job lymphstage.steps.stage"


rule folds:
    """Cross-validate the slide classifier, with all of it fitted anew in each fold."""
    input:
        findings=expanded(rules.detect.output.finding, slide=sheet.stage_train_and_val),
        maps=expanded(rules.map.output.heat, slide=sheet.stage_train_and_val).only_if(TWO_STAGES),
        backbone=SLIDE_BACKBONE,
    output:
        table=EXPERIMENT / "cross_validation.csv",
    params:
        Step("cross-validation", version=1, cost=costs.cross_validating, summary=True),
        slides=sheet.stage_train_and_val.cells("label", "patient"),
        threshold=THRESHOLD,
        stager=experiment.setting("stager"),
    shell:
        "job lymphstage.steps.folds"
