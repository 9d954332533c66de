# Applying a model to one slide. The model is trained here, by the rules of training.smk, or comes from elsewhere.

from lymphstage.project.paths import exports

THRESHOLD = experiment.setting("detection.threshold")
# The forests are fitted later, on what the networks give.
NETWORKS_OF_STAGER = experiment.setting(
    "stager", without={"forest", "trees", "features_per_split", "min_samples_split", "folds"}
)


rule map:
    """Compute the likelihood of tumour all over the tissue."""
    input:
        slide_file=sheet.file("file"),
        mask=MASK,
        model=experiment.model_file("weights"),
    output:
        heat=EXPERIMENT / "maps/{slide}.h5",
    resources:
        tile_px=plan.resources.tile_px,
    params:
        Step("map", version=1, cost=costs.mapping),
        mpp=sheet.cell("mpp"),
        network=experiment.setting("network"),
        inference=experiment.setting("inference"),
        skip_below=experiment.setting("application.skip_below"),
    shell:
        "job lymphstage.steps.map"


rule detect:
    """Read the detections, the slide score and the largest region off a map."""
    input:
        heat=rules.map.output.heat,
    output:
        detections=EXPERIMENT / "detections/{slide}.csv",
        finding=EXPERIMENT / "findings/{slide}.json",
        for_viewers=exports(EXPERIMENT, "{slide}"),
        pictures=multiext(str(results.report_folder / "layers/{experiment}/{slide}"), ".map.png", ".mask.png"),
        box=results.report_folder / "layers/{experiment}/{slide}.json",
        spread_picture=results.report_folder / "layers/{experiment}/{slide}.spread.png",
    params:
        Step("detection file", version=1, written_if={"spread_picture": experiment.setting("network.is_ensemble")}),
        detection=experiment.setting("detection"),
    shell:
        "job lymphstage.steps.detect"


rule check:
    """Find the parts of a slide that were not fit to judge, its pieces of tissue, and their deciding regions."""
    input:
        heat=rules.map.output.heat,
        measures=expanded(rules.quality.output.measures, key=MASK_KEY),
        model=experiment.model_file("appearance"),
    output:
        check=EXPERIMENT / "checks/{slide}.json",
    params:
        Step("check", version=2),
        threshold=THRESHOLD,
        quality=experiment.setting("quality"),
    shell:
        "job lymphstage.steps.check"


rule features:
    """For Xiao's two stages: describe a map by two networks' fc7 features, its largest region and its statistics."""
    input:
        heat=rules.map.output.heat,
        model=experiment.model_file("slide_networks"),
    output:
        features=EXPERIMENT / "features/{slide}.h5",
    params:
        Step("feature file", version=1, cost=costs.describing),
        threshold=THRESHOLD,
        stager=NETWORKS_OF_STAGER,
    shell:
        "job lymphstage.steps.features"
