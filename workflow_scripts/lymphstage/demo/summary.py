"""The demo's last lines: what was forgotten, as measured."""

from pathlib import Path

from rich.console import Console
from rich.table import Table

from lymphstage.demo.textures import TUMOUR
from lymphstage.project.paths import Results
from lymphstage.storage import read_own_table

ADAPTATIONS = {"transferred_1": "plain fine-tuning", "adapted_1": "EWC", "retained_1": "retention"}


def print_summary(folder: Path) -> None:
    results = Results(folder)
    rows = [row for row in read_own_table(results.metrics()) if row["metric"] == "froc"]
    froc = {(row["experiment"], row["cohort"]): float(row["value"]) for row in rows}
    table = Table("experiment", *TUMOUR, title="FROC on generated test slides")
    for experiment in dict.fromkeys(row["experiment"] for row in rows):
        table.add_row(experiment, *(f"{froc[experiment, cohort]:.2f}" for cohort in TUMOUR))
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(table)
    console.print("specialized_1 learnt breast cancer. Then, trained on colon slides alone:")
    for experiment, method in ADAPTATIONS.items():
        breast, colon = (froc[experiment, cohort] - froc["specialized_1", cohort] for cohort in ("breast", "colon"))
        console.print(f"  {experiment} ({method}) changed FROC by {breast:+.2f} on breast and {colon:+.2f} on colon")
    console.print(f"Report: {results.report()}")
