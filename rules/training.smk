rule fetch:
    """Get a timm model. This runs beside the controller, since nodes may have no internet."""
    input:
        jobs.inputs("fetch"),
    output:
        results.backbone(),
    log:
        results.log("fetch/{key}"),
    priority: 3
    localrule: True
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("fetch"),
    params:
        jobs.summary("fetch"),
    message:
        "{params}"
    shell:
        "job fetch {log:q} {resources.gpu} key={wildcards.key}"


rule mine:
    """Store an earlier experiment's false positives on the training slides."""
    input:
        jobs.inputs("mine"),
    output:
        results.receipt("mine/{experiment}/{slide}"),
    log:
        results.log("mine/{experiment}/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("mine"),
    params:
        jobs.summary("mine"),
    message:
        "{params}"
    shell:
        "job mine {log:q} {resources.gpu} experiment={wildcards.experiment} slide={wildcards.slide}"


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
    threads: jobs.threads("train")
    resources:
        **jobs.resources("train"),
    params:
        jobs.summary("train"),
    message:
        "{params}"
    shell:
        "job train {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule fisher:
    """Measure which weights and inputs matter to the task, for later adaptation."""
    input:
        jobs.inputs("fisher"),
    output:
        results.model().fisher,
    log:
        results.log("fisher/{experiment}"),
    priority: 2
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("fisher")
    resources:
        **jobs.resources("fisher"),
    params:
        jobs.summary("fisher"),
    message:
        "{params}"
    shell:
        "job fisher {log:q} {resources.gpu} experiment={wildcards.experiment}"
