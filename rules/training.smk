rule train:
    """Train a detector."""
    input:
        needs.inputs("train"),
    output:
        results.model().weights,
        results.model().card,
        results.history(),
    log:
        results.log("train", "{experiment}"),
    priority: 2
    conda:
        "../envs/lymphstage.yaml"
    threads: plan.resources.training_threads
    params:
        needs.recipe("train"),
    shell:
        "job train {log:q} experiment={wildcards.experiment}"


rule fisher:
    """Measure how much each weight matters to the task, for later adaptation."""
    input:
        needs.inputs("fisher"),
    output:
        results.model().fisher,
    log:
        results.log("fisher", "{experiment}"),
    priority: 2
    conda:
        "../envs/lymphstage.yaml"
    threads: plan.resources.training_threads
    params:
        needs.recipe("fisher"),
    shell:
        "job fisher {log:q} experiment={wildcards.experiment}"
