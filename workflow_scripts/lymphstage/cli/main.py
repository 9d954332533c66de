"""The `lymphstage` command. Each command imports what it needs, so that help is quick."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from lymphstage.errors import InputError
from lymphstage.words import counted

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ConfigFile = Annotated[Path | None, typer.Option("--configfile", help="The config, in place of ./config.yaml")]
Pattern = Annotated[
    str | None,
    typer.Option(help="A regular expression for file names, with the groups (?P<patient>...) and (?P<node>...)"),
]


def main() -> None:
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
    config: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="As for `run`, one at a time")] = None,
) -> None:
    """Show what each experiment uses, what would run, and why. Fail on leakage."""
    from lymphstage.cli.audit_view import print_audit
    from lymphstage.project.config import config_from
    from lymphstage.project.plan import Plan
    from lymphstage.scheduling.audit import Audit, audit

    try:
        found = audit(Plan.from_config(config_from(configfile, config or ())))
    except InputError as error:
        if as_json:
            typer.echo(Audit(faults=error.faults).model_dump_json(indent=1))
        raise
    if as_json:
        typer.echo(found.model_dump_json(indent=1))
    else:
        print_audit(found)


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(help="Searched for slides, with its subfolders")],
    dataset: Annotated[str | None, typer.Option(help="The slides' dataset, which decides the staging scheme")] = None,
    pattern: Pattern = None,
    configfile: ConfigFile = None,
) -> None:
    """Append a folder's new slides to the sheet, as `predict`."""
    from lymphstage.intake.add import UNKNOWN_DATASET, add_slides
    from lymphstage.intake.naming import CAMELYON17_PATTERN, compiled
    from lymphstage.project.config import check_config, config_from

    config = check_config(config_from(configfile))
    rows, known = add_slides(config, folder, dataset, compiled(pattern or CAMELYON17_PATTERN))
    typer.echo(f"Added {counted(len(rows), 'slide')} to {config.slides}; it already had {len(known)} of those found.")
    if rows and rows[0]["dataset"] == UNKNOWN_DATASET:
        typer.echo(f"Their dataset is {UNKNOWN_DATASET!r}, which has no pN stages. Set it there, or use --dataset.")
    if nameless := sum(not row["patient"] for row in rows):
        typer.echo(f"No patient is known for {nameless} of them. For stages, fill in that column, or use --pattern.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for the project")] = Path("demo"),
    all_experiments: Annotated[bool, typer.Option("--all", help="Run all ten experiments, not three")] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores to use", show_default="all")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the slides and the training")] = 0,
) -> None:
    """Generate slides, train on them, and show forgetting and its remedy."""
    from lymphstage.cli.launcher import snakemake_command
    from lymphstage.demo.project import write_demo
    from lymphstage.demo.summary import print_summary

    typer.echo(f"Generating slides in {folder}")
    write_demo(folder, all_experiments, seed)
    options = ["--cores", str(cores or "all"), "--quiet", "rules"]
    if status := subprocess.run(snakemake_command(options), cwd=folder, check=False).returncode:
        raise typer.Exit(status)
    print_summary(folder / "results")
