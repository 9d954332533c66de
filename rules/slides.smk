# What is made once for each slide. Experiments whose settings give the same {key} share it.

from lymphstage.project.run_settings import only_adds_classes


rule tissue:
    """Train the tissue network on the sheet's masks."""
    input:
        slide_files=sheet.with_masks.files("file"),
        masks=sheet.with_masks.files("mask"),
    output:
        weights=RESULTS / "tissue_models/{key}/tissue.safetensors",
    params:
        Step("tissue network", version=1, cost=costs.tissue_training, anonymous=True),
        slides=sheet.with_masks.cells("split", "file", "mpp", "mask"),
        tissue=experiment.setting("tissue"),
    shell:
        "job lymphstage.steps.tissue"


MASK_KEY = experiment.value("mask_key")
TRAINED_TISSUE_NETWORK = expanded(rules.tissue.output.weights, key=MASK_KEY).only_if(experiment.value("trains_tissue"))


rule mask:
    """Find the tissue on a slide, unless the sheet gives a mask."""
    input:
        slide_file=sheet.file("file"),
        mask=sheet.file("mask"),
        tissue_model=experiment.file("tissue_model"),
        trained_network=TRAINED_TISSUE_NETWORK.unless(sheet.cell("mask")),
    output:
        found=RESULTS / "masks/{key}/{slide}.h5",
    resources:
        checksums=str(results.checksums),
    params:
        Step("tissue mask", version=1, cost=costs.masking, disposable=True),
        mpp=sheet.cell("mpp"),
        tissue=experiment.setting("tissue"),
    shell:
        "job lymphstage.steps.mask"


MASK = expanded(rules.mask.output.found, key=MASK_KEY)


rule quality:
    """Measure the stain and the focus of all that is, or might be, tissue."""
    input:
        slide_file=sheet.file("file"),
        mask=rules.mask.output.found,
    output:
        measures=RESULTS / "quality/{key}/{slide}.h5",
    params:
        Step("quality measurement", version=1, cost=costs.measuring),
        mpp=sheet.cell("mpp"),
    shell:
        "job lymphstage.steps.quality"


rule outlines:
    """Check the tumour outlines. These jobs go first, so that a faulty file shows before training."""
    input:
        slide_file=sheet.file("file"),
        outlines=sheet.file("annotation"),
    output:
        tumour=RESULTS / "outlines/{slide}.json",
    priority: 3
    params:
        Step("outline file", version=1, disposable=True, harmless=only_adds_classes),
        mpp=sheet.cell("mpp"),
        label=sheet.cell("positive"),
        exhaustive=sheet.cell("exhaustive"),
        classes=plan.outlines,
    shell:
        "job lymphstage.steps.outlines"


TUMOUR = expanded(rules.outlines.output.tumour).only_if(sheet.cell("annotation"))


rule cache:
    """Store the parts of a slide that training draws patches from."""
    input:
        slide_file=sheet.file("file"),
        outlines=sheet.file("annotation"),
        mask=MASK,
        tumour=TUMOUR,
    output:
        patches=RESULTS / "caches/{key}/{slide}.h5",
    priority: 1
    params:
        Step("patch cache", version=1, cost=costs.caching, disposable=True),
        **experiment.cache_settings(),
        mpp=sheet.cell("mpp"),
        label=sheet.cell("positive"),
        exhaustive=sheet.cell("exhaustive"),
    shell:
        "job lymphstage.steps.cache"


rule thumbnail:
    """Make the picture of a slide that the report draws on."""
    input:
        slide_file=sheet.file("file"),
    output:
        picture=results.thumbnail()[0],
        box=results.thumbnail()[1],
    params:
        Step("thumbnail", version=1),
        mpp=sheet.cell("mpp"),
    shell:
        "job lymphstage.steps.thumbnail"
