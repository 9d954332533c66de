rule mask:
    """Find the tissue."""
    input:
        needs.inputs("mask"),
    output:
        results.mask(),
    log:
        results.log("mask", "{key}", "{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("mask"),
    shell:
        "job mask {log:q} key={wildcards.key} slide={wildcards.slide}"


rule outlines:
    """Check the tumour outlines. These jobs go first, so that a faulty file shows before training."""
    input:
        needs.inputs("outlines"),
    output:
        results.outlines(),
    log:
        results.log("outlines", "{slide}"),
    priority: 3
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("outlines"),
    shell:
        "job outlines {log:q} slide={wildcards.slide}"


rule cache:
    """Store the parts of a slide that training draws patches from."""
    input:
        needs.inputs("cache"),
    output:
        results.cache(),
    log:
        results.log("cache", "{key}", "{slide}"),
    priority: 1
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("cache"),
    shell:
        "job cache {log:q} key={wildcards.key} slide={wildcards.slide}"
