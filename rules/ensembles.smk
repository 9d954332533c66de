# Detectors that are the mean of others. For their experiments, these rules take the place of `train` and `map`.

from lymphstage.pipeline import ensemble_costs

ENSEMBLES = [name for name, each in plan.experiments.items() if each.members]
APPLIED_ENSEMBLES = [name for name in experiment.names("method.network.is_ensemble", True) if name not in ENSEMBLES]


rule assemble:
    """Put the members into one model folder, which can be applied anywhere."""
    input:
        member_weights=experiment.model_file("weights", of="inherited"),
        member_cards=experiment.model_file("card", of="inherited"),
        encoders=experiment.model_file("encoder", of="members_with_encoders"),
    output:
        weights=MODEL.weights,
        card=MODEL.card,
        archive=MODEL.members,
    log:
        history=rules.train.log.history,
    params:
        Step("ensemble", version=1, cost=ensemble_costs.assembling, kept=True, only_for=ENSEMBLES),
        network=experiment.setting("network"),
        inferences=experiment.member_settings("inference"),
    shell:
        "job lymphstage.steps.assemble"


rule full_map:
    """Map a slide in every orientation, for a member whose own maps skip some: its faint cells count in a mean."""
    input:
        slide_file=sheet.file("file"),
        mask=MASK,
        model=experiment.model_file("weights"),
    output:
        heat=EXPERIMENT / "full_maps/{slide}.h5",
    resources:
        tile_px=plan.resources.tile_px,
    params:
        Step("full map", version=1, cost=costs.mapping),
        mpp=sheet.cell("mpp"),
        network=experiment.setting("network"),
        inference=experiment.setting("inference"),
        skip_below=0.0,
    shell:
        "job lymphstage.steps.map"


rule average:
    """Take the mean of the members' maps, and note how far they disagree."""
    input:
        maps=experiment.member_maps(rules.map.output.heat, rules.full_map.output.heat),
        mask=MASK,
    output:
        heat=rules.map.output.heat,
    params:
        Step("map", version=1, cost=ensemble_costs.averaging, only_for=ENSEMBLES),
    shell:
        "job lymphstage.steps.average"


rule apply_ensemble:
    """Map a slide with each member of an ensemble from elsewhere, and take the mean."""
    input:
        slide_file=sheet.file("file"),
        mask=MASK,
        model=experiment.model_file("weights"),
        archive=experiment.model_file("members"),
    output:
        heat=rules.map.output.heat,
    resources:
        tile_px=plan.resources.tile_px,
    params:
        Step("map", version=1, cost=ensemble_costs.applying, only_for=APPLIED_ENSEMBLES),
        mpp=sheet.cell("mpp"),
        inference=experiment.setting("inference"),
    shell:
        "job lymphstage.steps.apply_ensemble"
