"""The `lymphstage` command. Each command imports what it needs, so that help is quick."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lymphstage.cli.init import init
from lymphstage.cli.options import ConfigFile, ConfigValues, Pattern
from lymphstage.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def main() -> None:
    logging.basicConfig(format="Warning: %(message)s")
    try:
        app(prog_name="lymphstage")
    except (InputError, OSError) as error:
        sys.exit(str(error))


@app.callback()
def lymphstage() -> None:
    """Find lymph-node metastases in H&E slides, and stage patients. Research software, not for diagnosis."""


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(context: typer.Context) -> None:
    """Run the workflow on ./config.yaml, or on --configfile.

    All options are Snakemake's: --cores 8 or --profile slurm runs it, and -n shows what would run. The target
    `validate` scores the val slides only.
    """
    from lymphstage.cli.launcher import snakemake_command

    os.execv(sys.executable, snakemake_command(context.args))


@app.command()
def audit(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON")] = False,
    configfile: ConfigFile = None,
    config: ConfigValues = None,
) -> None:
    """Show what each experiment uses, what would run, and why. Fail on leakage."""
    from lymphstage.cli.audit_view import print_audit
    from lymphstage.engine.wiring import load_pipeline
    from lymphstage.project.config import config_from
    from lymphstage.project.plan import Plan
    from lymphstage.scheduling.audit import Audit, audit

    try:
        found = audit(load_pipeline(Plan.from_config(config_from(configfile, config or ()))))
    except InputError as error:
        if as_json:
            typer.echo(Audit(faults=error.faults).model_dump_json(indent=1))
        raise
    if as_json:
        typer.echo(found.model_dump_json(indent=1))
    else:
        print_audit(found)


@app.command()
def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date until the run ends")] = False,
    configfile: ConfigFile = None,
    config: ConfigValues = None,
) -> None:
    """Show what the latest run has done, is doing and has left, and when it should end."""
    from lymphstage.cli.status import show_status
    from lymphstage.project.config import config_from
    from lymphstage.project.paths import Results

    # The rest of the config may be in the middle of an edit.
    show_status(Results(Path(str(config_from(configfile, config or ())["results"]))), watch)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def doctor(
    context: typer.Context,
    profile: Annotated[
        str | None, typer.Option(help="Check a node that this profile submits to. Further options are Snakemake's")
    ] = None,
    configfile: ConfigFile = None,
    config: ConfigValues = None,
) -> None:
    """Check this machine or a cluster's GPU node, and measure its rates. The output names no patient."""
    from lymphstage.cli.doctor import doctor

    if context.args and not profile:
        raise InputError(f"{context.args[0]} is no option of `doctor`. With --profile, it would go to Snakemake")
    if not doctor(["--profile", profile, *context.args] if profile else [], configfile, config or ()):
        raise typer.Exit(1)


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(help="Searched for slides, with its subfolders; or one slide")],
    dataset: Annotated[str | None, typer.Option(help="The slides' dataset, which decides the staging scheme")] = None,
    pattern: Pattern = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="SLIDE", help="The id of the slide that was rescanned")
    ] = None,
    configfile: ConfigFile = None,
) -> None:
    """Append a folder's new slides to the sheet, as `predict`. A rescan replaces a scan that could not be judged."""
    from lymphstage.cli.add import add

    typer.echo("\n".join(add(folder, dataset, pattern, replaces, configfile)))


app.command()(init)


@app.command("import")
def import_(
    source: Annotated[str, typer.Argument(help="A Hugging Face id, a folder, or a MONAI bundle's zip")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the model")],
    spacing: Annotated[float | None, typer.Option(help="Micrometres per pixel of the model's patches")] = None,
    tumour_class: Annotated[
        list[str] | None, typer.Option(help="A class that is tumour, by name or number from 0; repeat for several")
    ] = None,
    patch_px: Annotated[int | None, typer.Option(help="Side of a patch at that spacing, before any resizing")] = None,
    step_px: Annotated[
        int | None,
        typer.Option(help="Distance between patches in a map", show_default="a third of a patch, up to 50 µm"),
    ] = None,
) -> None:
    """Make a model folder of a published patch classifier: from timm, the WSInfer zoo or MONAI."""
    from lymphstage.importing.folder import import_model
    from lymphstage.importing.summary import summary

    import_model(source, out, spacing_um=spacing, tumour_class=tumour_class or (), patch_px=patch_px, step_px=step_px)
    typer.echo("\n".join(summary(out)))


@app.command()
def predict(
    slides: Annotated[list[Path], typer.Argument(help="Slides, or folders of them")],
    model: Annotated[Path, typer.Option(help="A model folder")],
    out: Annotated[Path, typer.Option(help="The folder for maps/, detections/ and slides.csv")],
    tta: Annotated[int | None, typer.Option(metavar="1|8", help="Orientations; by default the model's")] = None,
    mpp: Annotated[float | None, typer.Option(help="Replaces the slides' micrometres per pixel")] = None,
    verdicts: Annotated[
        Path | None, typer.Option(help="Readers' verdicts", show_default="verdicts, beside --out")
    ] = None,
) -> None:
    """Apply a model folder to slides, with no sheet and no config."""
    from lymphstage.cli.predict import predict

    predict(slides, model, out, tta, mpp, verdicts)


@app.command()
def review(
    folder: Annotated[Path, typer.Argument(help="A project, or a folder of `predict`")] = Path(),
    experiment: Annotated[str | None, typer.Option(help="Whose findings to show", show_default="the first")] = None,
    reader: Annotated[str | None, typer.Option(help="Your name, for the verdicts", show_default="your login")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on", show_default="any free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in this machine's browser")] = True,
    verdicts: Annotated[
        Path | None,
        typer.Option(help="For a folder of `predict`: readers' verdicts", show_default="verdicts, beside it"),
    ] = None,
    configfile: ConfigFile = None,
    config: ConfigValues = None,
) -> None:
    """Serve the slides to a pathologist, who confirms or rejects each finding. The verdicts decide the tables."""
    from lymphstage.cli.review import open_desk, serve

    serve(open_desk(folder, experiment, verdicts, configfile, config or []), reader, port, browser)


@app.command()
def teach(configfile: ConfigFile = None, config: ConfigValues = None) -> None:
    """Make training outlines of the confirmed lesions on `predict` slides, and hard negatives of the rejected."""
    from lymphstage.cli.teach import teach
    from lymphstage.project.config import config_from
    from lymphstage.project.plan import Plan

    typer.echo("\n".join(teach(Plan.from_config(config_from(configfile, config or ())))))


@app.command()
def score(
    out: Annotated[Path, typer.Option(help="The folder for metrics.csv and the other tables")],
    slides: Annotated[Path | None, typer.Option(help="A sheet with labels, and for detections outlines")] = None,
    detections: Annotated[Path | None, typer.Option(help="A folder with probability,x,y in each {slide}.csv")] = None,
    scores: Annotated[Path | None, typer.Option(help="A table of slide,score, and perhaps category and status")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The score from which a slide is positive; by default its category, or 0.5")
    ] = None,
    by: Annotated[list[str] | None, typer.Option(help="A column of the sheet to give metrics by; repeatable")] = None,
    split: Annotated[str, typer.Option(help="The split to score")] = "test",
    submission: Annotated[Path | None, typer.Option(help="Patient stages in CAMELYON17's format")] = None,
    reference: Annotated[Path | None, typer.Option(help="The true stages, in the same format")] = None,
    configfile: Annotated[Path | None, typer.Option(help="A config, for its `outlines` and `metrics`")] = None,
) -> None:
    """Score any tool's detections or slide scores, or a CAMELYON17 submission."""
    from lymphstage.api.score import Scored, submission_entry, tool_entry
    from lymphstage.project.config import check_config, config_from

    if bool(slides) != bool(detections or scores) or bool(submission) != bool(reference) or not (slides or submission):
        raise InputError("Give --slides with --detections or --scores, or --submission with --reference")
    config, entries = check_config(config_from(configfile) if configfile else {}), {}
    if slides:
        entries = tool_entry(slides, detections, scores, split.lower(), config.outlines, config.metrics, threshold, by)
    if submission and reference:
        entries |= submission_entry(submission, reference, config.metrics)
    scored = Scored(entries)
    scored.save(out)
    typer.echo("\n".join(map(str, scored.all_metrics)))


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for the project")] = Path("demo"),
    all_experiments: Annotated[
        bool, typer.Option("--all", help="Run all ten of the paper's experiments, not three")
    ] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores to use", show_default="all")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the slides and the training")] = 0,
    cpu: Annotated[bool, typer.Option("--cpu", help="Use no GPU")] = False,
) -> None:
    """Generate slides, train on them, and show forgetting and its remedies."""
    from lymphstage.cli.launcher import snakemake_command
    from lymphstage.demo.project import write_demo
    from lymphstage.demo.running import run_demo
    from lymphstage.demo.summary import print_summary

    typer.echo(f"Generating slides in {folder}")
    write_demo(folder, all_experiments, seed)
    options = ["--cores", str(cores or "all"), "--quiet", "rules"]
    if status := run_demo(folder, snakemake_command(options), cpu, typer.echo):
        raise typer.Exit(status)
    print_summary(folder / "results")
