"""A run: its plan and its jobs, frozen at the start. Jobs read this copy, never the user's config or sheet."""

import os
import secrets
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import Field

from lymphstage.project.plan import Plan
from lymphstage.project.settings import Section
from lymphstage.scheduling.jobs import Job, pack
from lymphstage.scheduling.machine import Machine
from lymphstage.scheduling.pending import Pending
from lymphstage.scheduling.records import Record, Records
from lymphstage.scheduling.tasks import Task
from lymphstage.storage import write_text

RUN_VARIABLE = "LYMPHSTAGE_RUN"


class Run(Section):
    id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}")
    plan: Plan
    machine: Machine
    jobs: dict[str, Job]

    @classmethod
    def of(cls, plan: Plan, pending: Mapping[Task, Pending], machine: Machine) -> Self:
        return cls(plan=plan, machine=machine, jobs={job.first.name: job for job in pack(plan, pending, machine)})

    def freeze(self) -> None:
        """Hand this run to every job that starts from now on."""
        path = self.plan.results.run(self.id).absolute()
        write_text(path, self.model_dump_json())
        os.environ[RUN_VARIABLE] = str(path)

    @classmethod
    def frozen(cls) -> Self:
        return cls.model_validate_json(Path(os.environ[RUN_VARIABLE]).read_bytes())

    def records(self) -> Iterator[tuple[Task, Record]]:
        """Yield the tasks that this run has done."""
        records = Records(self.plan.results)
        for task in (task for job in self.jobs.values() for task in job.tasks):
            if (record := records.read(task)) and record.run == self.id:
                yield task, record
