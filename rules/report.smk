rule evaluate:
    """Score one experiment on each cohort."""
    input:
        jobs.inputs("evaluate"),
    output:
        results.evaluation(),
    log:
        results.log("evaluate/{experiment}/{scope}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("evaluate"),
    params:
        jobs.summary("evaluate"),
    message:
        "{params}"
    shell:
        "job evaluate {log:q} {resources.gpu} experiment={wildcards.experiment} scope={wildcards.scope}"


rule thumbnail:
    """Make the picture of each slide that the report draws on."""
    input:
        jobs.inputs("thumbnail"),
    output:
        results.receipt("thumbnail/{slide}"),
    log:
        results.log("thumbnail/{slide}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("thumbnail"),
    params:
        jobs.summary("thumbnail"),
    message:
        "{params}"
    shell:
        "job thumbnail {log:q} {resources.gpu} slide={wildcards.slide}"


rule test_report:
    """Gather the metrics on the test slides."""
    input:
        jobs.inputs("report", scope=TEST),
    output:
        results.metrics(TEST),
        results.report(TEST),
        report(
            directory(results.report_parts(TEST)), patterns=["{name}.svg", "{name}.csv"], category="Figures and tables"
        ),
    log:
        results.log("report/test"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("report", scope=TEST),
    params:
        jobs.summary("report", scope=TEST),
    message:
        "{params}"
    shell:
        "job report {log:q} {resources.gpu} scope=test"


rule validation_report:
    """Gather the metrics on the val slides."""
    input:
        jobs.inputs("report", scope=VALIDATION),
    output:
        results.metrics(VALIDATION),
        results.report(VALIDATION),
    log:
        results.log("report/validation"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("report", scope=VALIDATION),
    params:
        jobs.summary("report", scope=VALIDATION),
    message:
        "{params}"
    shell:
        "job report {log:q} {resources.gpu} scope=validation"
