rule stager:
    """Fit the forest that gives a slide the model's own category."""
    input:
        jobs.inputs("stager"),
    output:
        results.model().stager,
        results.model().settings,
    log:
        results.log("stager/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("stager"),
    params:
        jobs.summary("stager"),
    message:
        "{params}"
    shell:
        "job stager {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule calibrate:
    """Fit the operating point, and cross-validate the forest."""
    input:
        jobs.inputs("calibrate"),
    output:
        results.model().calibration,
    log:
        results.log("calibrate/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("calibrate"),
    params:
        jobs.summary("calibrate"),
    message:
        "{params}"
    shell:
        "job calibrate {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule refit:
    """Copy a model from elsewhere, with a stager and a calibration from this sheet's slides."""
    input:
        jobs.inputs("refit"),
    output:
        results.refitted_model().stager,
    log:
        results.log("refit/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("refit"),
    params:
        jobs.summary("refit"),
    message:
        "{params}"
    shell:
        "job refit {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule stage:
    """Categorise the slides, and stage the patients."""
    input:
        jobs.inputs("stage"),
    output:
        results.slides(),
        results.patients(),
        results.submission(),
    log:
        results.log("stage/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    resources:
        **jobs.resources("stage"),
    params:
        jobs.summary("stage"),
    message:
        "{params}"
    shell:
        "job stage {log:q} {resources.gpu} experiment={wildcards.experiment}"


rule folds:
    """Cross-validate the slide classifier, with all of it fitted anew in each fold."""
    input:
        jobs.inputs("folds"),
    output:
        results.cross_validation(),
    log:
        results.log("folds/{experiment}"),
    conda:
        "../envs/lymphstage.yaml"
    threads: jobs.threads("folds")
    resources:
        **jobs.resources("folds"),
    params:
        jobs.summary("folds"),
    message:
        "{params}"
    shell:
        "job folds {log:q} {resources.gpu} experiment={wildcards.experiment}"
