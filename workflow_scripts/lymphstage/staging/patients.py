"""From slide categories to patients' pN stages."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from lymphstage.project.rows import Category, SlideRow

STAGES = ("pN0", "pN0(i+)", "pN1mi", "pN1", "pN2", "pN3")


@dataclass(frozen=True)
class Patient:
    patient: str
    stage: str | None
    nodes: int
    positive_nodes: int | None
    note: str = ""


def count_positive(nodes: Iterable[Category]) -> int:
    """Isolated tumour cells do not make a node positive."""
    return sum(node in (Category.MICRO, Category.MACRO) for node in nodes)


def pn_stage(nodes: Collection[Category]) -> str:
    positive = count_positive(nodes)
    if Category.MACRO in nodes:
        return "pN1" if positive <= 3 else "pN2" if positive <= 9 else "pN3"
    if positive:
        return "pN1mi"
    return "pN0(i+)" if Category.ITC in nodes else "pN0"


def stage_patients(
    rows: Iterable[SlideRow], categories: Mapping[str, Category], staged_datasets: Collection[str]
) -> list[Patient]:
    slides = defaultdict(list)
    for row in rows:
        if row.patient:
            slides[row.patient].append(row)
    return [_stage(patient, slides[patient], categories, staged_datasets) for patient in sorted(slides)]


def _stage(patient: str, rows: list[SlideRow], categories: Mapping[str, Category], staged: Collection[str]) -> Patient:
    nodes = defaultdict(list)
    for row in rows:
        nodes[("node", row.node) if row.node else ("slide", row.slide)].append(row.slide)
    # Any slide could hold the worst node, so a stage from the others could be too low.
    if unknown := [row.slide for row in rows if row.slide not in categories]:
        return Patient(patient, None, len(nodes), None, f"no category for {', '.join(unknown)}")
    worst = [max((categories[slide] for slide in node), key=lambda category: category.rank) for node in nodes.values()]
    if rows[0].dataset not in staged:
        return Patient(patient, None, len(nodes), count_positive(worst), f"no pN scheme for {rows[0].dataset}")
    return Patient(patient, pn_stage(worst), len(nodes), count_positive(worst))
