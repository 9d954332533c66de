rule tissue:
    """Train the tissue network on the sheet's masks."""
    input:
        jobs.inputs("tissue"),
    output:
        results.tissue_model(),
    log:
        results.log("tissue/{key}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("tissue")
    resources:
        **jobs.resources("tissue"),
    params:
        jobs.summary("tissue"),
    message:
        "{params}"
    shell:
        "job tissue {log:q} {resources.gpu} key={wildcards.key}"


rule mask:
    """Find the tissue on a pack of slides, which is named after its first."""
    input:
        jobs.inputs("mask"),
    output:
        results.receipt("mask/{key}/{slide}"),
    log:
        results.log("mask/{key}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("mask")
    resources:
        **jobs.resources("mask"),
    params:
        jobs.summary("mask"),
    message:
        "{params}"
    shell:
        "job mask {log:q} {resources.gpu} key={wildcards.key} slide={wildcards.slide}"


rule outlines:
    """Check the tumour outlines. These jobs go first, so that a faulty file shows before training."""
    input:
        jobs.inputs("outlines"),
    output:
        results.receipt("outlines/{slide}"),
    log:
        results.log("outlines/{slide}"),
    priority: 3
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("outlines"),
    params:
        jobs.summary("outlines"),
    message:
        "{params}"
    shell:
        "job outlines {log:q} {resources.gpu} slide={wildcards.slide}"


rule cache:
    """Store the parts of each slide that training draws patches from."""
    input:
        jobs.inputs("cache"),
    output:
        results.receipt("cache/{key}/{slide}"),
    log:
        results.log("cache/{key}/{slide}"),
    priority: 1
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("cache"),
    params:
        jobs.summary("cache"),
    message:
        "{params}"
    shell:
        "job cache {log:q} {resources.gpu} key={wildcards.key} slide={wildcards.slide}"
