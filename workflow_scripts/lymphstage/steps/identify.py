from pathlib import Path

from lymphstage.project.runs import ExperimentRun


def run(identity: ExperimentRun, card: Path) -> None:
    identity.save(card)
