rule train:
    """Train a detector, or resume its training. The earlier model stays in place until the new one is finished."""
    input:
        jobs.inputs("train"),
    output:
        results.receipt("train/{experiment}"),
    log:
        results.log("train/{experiment}"),
    priority: 2
    conda:
        "../envs/lymphstage.yaml"
    threads: plan.resources.training_threads
    resources:
        **jobs.resources("train"),
    params:
        jobs.summary("train"),
    message:
        "{params}"
    shell:
        "job train {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule fisher:
    """Measure how much each weight matters to the task, for later adaptation."""
    input:
        jobs.inputs("fisher"),
    output:
        results.model().fisher,
    log:
        results.log("fisher/{experiment}"),
    priority: 2
    conda:
        "../envs/lymphstage.yaml"
    threads: plan.resources.training_threads
    resources:
        **jobs.resources("fisher"),
    params:
        jobs.summary("fisher"),
    message:
        "{params}"
    shell:
        "job fisher {log:q} {resources.gpu} experiment={wildcards.experiment}"
