rule evaluate:
    """Score one experiment on each cohort."""
    input:
        needs.inputs("evaluate"),
    output:
        results.evaluation(),
    log:
        results.log("evaluate", "{experiment}", "{scope}"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("evaluate"),
    shell:
        "job evaluate {log:q} experiment={wildcards.experiment} scope={wildcards.scope}"


rule test_report:
    """Gather the metrics on the test slides."""
    input:
        needs.inputs("report", scope=TEST),
    output:
        results.metrics(TEST),
        results.report(TEST),
    log:
        results.log("test_report"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("report", scope=TEST),
    shell:
        "job report {log:q} scope=test"


rule validation_report:
    """Gather the metrics on the val slides."""
    input:
        needs.inputs("report", scope=VALIDATION),
    output:
        results.metrics(VALIDATION),
        results.report(VALIDATION),
    log:
        results.log("validation_report"),
    conda:
        "../envs/lymphstage.yaml"
    params:
        needs.recipe("report", scope=VALIDATION),
    shell:
        "job report {log:q} scope=validation"
