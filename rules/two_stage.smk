rule slide_networks:
    """Train the two VGG16s on the stage_train maps."""
    input:
        jobs.inputs("slide_networks"),
    output:
        results.model().slide_networks,
    log:
        results.log("slide_networks/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("slide_networks")
    resources:
        **jobs.resources("slide_networks"),
    params:
        jobs.summary("slide_networks"),
    message:
        "{params}"
    shell:
        "job slide_networks {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule features:
    """Describe each map by the networks' fc7 features, its largest region and its statistics."""
    input:
        jobs.inputs("features"),
    output:
        results.receipt("features/{experiment}/{slide}"),
    log:
        results.log("features/{experiment}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("features")
    resources:
        **jobs.resources("features"),
    params:
        jobs.summary("features"),
    message:
        "{params}"
    shell:
        "job features {log:q} {resources.gpu} experiment={wildcards.experiment} slide={wildcards.slide}"
