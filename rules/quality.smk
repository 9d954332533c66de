rule quality:
    """Measure the stain and the focus of all that is, or might be, tissue."""
    input:
        jobs.inputs("quality"),
    output:
        results.receipt("quality/{key}/{slide}"),
    log:
        results.log("quality/{key}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("quality"),
    params:
        jobs.summary("quality"),
    message:
        "{params}"
    shell:
        "job quality {log:q} {resources.gpu} key={wildcards.key} slide={wildcards.slide}"


rule appearance:
    """Record in the model what its training tissue looked like."""
    input:
        jobs.inputs("appearance"),
    output:
        results.model().appearance,
    log:
        results.log("appearance/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("appearance"),
    params:
        jobs.summary("appearance"),
    message:
        "{params}"
    shell:
        "job appearance {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule check:
    """Find the parts of each slide that were not fit to judge, and the map's deciding regions."""
    input:
        jobs.inputs("check"),
    output:
        results.receipt("check/{experiment}/{slide}"),
    log:
        results.log("check/{experiment}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("check"),
    params:
        jobs.summary("check"),
    message:
        "{params}"
    shell:
        "job check {log:q} {resources.gpu} experiment={wildcards.experiment} slide={wildcards.slide}"
