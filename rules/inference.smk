rule map:
    """Compute the likelihood of tumour all over the tissue."""
    input:
        needs.inputs("map"),
    output:
        results.map(),
    log:
        results.log("map", "{experiment}", "{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: plan.resources.map_threads
    params:
        needs.recipe("map"),
    shell:
        "job map {log:q} experiment={wildcards.experiment} slide={wildcards.slide}"


rule detect:
    """Read the detections, the slide score and the largest region off a map."""
    input:
        needs.inputs("detect"),
    output:
        results.detections(),
        results.finding(),
    log:
        results.log("detect", "{experiment}", "{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("detect"),
    shell:
        "job detect {log:q} experiment={wildcards.experiment} slide={wildcards.slide}"
