"""The `lymphstage` command. Each command imports what it needs, so that help is quick."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from lymphstage.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def lymphstage() -> None:
    """Find lymph-node metastases in H&E slides, and stage patients. Research software, not for diagnosis."""


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(context: typer.Context) -> None:
    """Run the workflow on ./config.yaml, or on --configfile.

    All options are Snakemake's: --cores 8 runs it, and -n shows what would run. The target `validate` scores the val slides only.
    """  # noqa: E501
    from lymphstage.cli.launcher import snakemake_command

    os.execv(sys.executable, snakemake_command(context.args))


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
    try:
        write_demo(folder, all_experiments, seed)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    options = ["--cores", str(cores or "all"), "--quiet", "rules"]
    if status := subprocess.run(snakemake_command(options), cwd=folder, check=False).returncode:
        raise typer.Exit(status)
    print_summary(folder / "results")
