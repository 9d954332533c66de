rule stager:
    """Fit the forest that gives a slide its category."""
    input:
        needs.inputs("stager"),
    output:
        results.model().stager,
    log:
        results.log("stager", "{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("stager"),
    shell:
        "job stager {log:q} experiment={wildcards.experiment}"


rule stage:
    """Categorise the slides, and stage the patients."""
    input:
        needs.inputs("stage"),
    output:
        results.slides(),
        results.patients(),
    log:
        results.log("stage", "{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("stage"),
    shell:
        "job stage {log:q} experiment={wildcards.experiment}"
