rule map:
    """Compute the likelihood of tumour all over the tissue."""
    input:
        jobs.inputs("map"),
    output:
        results.receipt("map/{experiment}/{slide}"),
    log:
        results.log("map/{experiment}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("map")
    resources:
        **jobs.resources("map"),
    params:
        jobs.summary("map"),
    message:
        "{params}"
    shell:
        "job map {log:q} {resources.gpu} experiment={wildcards.experiment} slide={wildcards.slide}"


rule detect:
    """Read the detections, the slide score and the largest region off each map."""
    input:
        jobs.inputs("detect"),
    output:
        results.receipt("detect/{experiment}/{slide}"),
    log:
        results.log("detect/{experiment}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("detect"),
    params:
        jobs.summary("detect"),
    message:
        "{params}"
    shell:
        "job detect {log:q} {resources.gpu} experiment={wildcards.experiment} slide={wildcards.slide}"
