"""The package's only ties to Snakemake: starting it, and giving the Snakefile its plan."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lymphstage.errors import InputError
from lymphstage.project.config import merged, read_yaml
from lymphstage.project.needs import Needs
from lymphstage.project.plan import Plan

# A shell function, since a rule whose command named the interpreter would rerun whenever that moved.
JOB_FUNCTION = f'set -euo pipefail; job() ( {shlex.quote(sys.executable)} -P -m lymphstage.cli.jobs "$@" ); '


def snakefile() -> Path:
    """Return the wheel's copy of the Snakefile, or the clone's in an editable install."""
    package = Path(__file__).parents[1]
    packaged = package / "workflow/Snakefile"
    return packaged if packaged.exists() else package.parents[1] / "Snakefile"


def snakemake_command(options: Sequence[str]) -> list[str]:
    # The default scheduler takes longer to choose among many small jobs than they take to run.
    return [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(snakefile()), "--scheduler", "greedy", *options]


def stop_idle_scheduling(workflow: Any) -> None:
    """Drop the submission rate limit of a local run.

    With a limit, Snakemake 9.27 adds one more scheduling pass per second for each job that has finished, which takes
    a quarter of a core after 250 jobs.
    """
    if workflow.local_exec:
        workflow.scheduler.job_rate_limiter = None


def load_plan(workflow: Any, given: Mapping[str, Any]) -> Plan:
    """Lay `--config` over `--configfile` or else ./config.yaml, and those over the shipped config."""
    if not workflow.is_main_process:
        return Plan.frozen()
    try:
        values = read_yaml(Path(workflow.basedir) / "config.yaml")
        if not workflow.overwrite_configfiles and (local := Path("config.yaml")).exists():
            values = merged(values, read_yaml(local))
        return Plan.from_config(merged(values, given))
    except InputError as error:
        sys.exit(str(error))


@dataclass(frozen=True)
class RuleNeeds:
    """A job's needs, as the functions that a rule takes. A rule that fixes a wildcard is named `{value}_{job}`."""

    workflow: Any
    needs: Needs

    def inputs(self, job: str, **fixed: str) -> Callable[[Any], list[str]]:
        def inputs_of(wildcards: Any) -> list[str]:
            values = dict(wildcards.items(), **fixed)
            # Snakemake sees a changed recipe only if the last run's .snakemake folder is at hand.
            if self.needs.changed(job, values):
                rule = self.workflow.get_rule("_".join([*fixed.values(), job]))
                self.workflow.dag.forcefiles.add(rule.output[0].apply_wildcards(values))
            return list(map(str, self.needs.inputs(job, values)))

        return inputs_of

    def recipe(self, job: str, **fixed: str) -> Callable[[Any], str]:
        return lambda wildcards: self.needs.recipe(job, dict(wildcards.items(), **fixed))
