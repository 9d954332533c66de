"""Writing a new project's sheet and config."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from lymphstage.errors import InputError, refuse
from lymphstage.intake.camelyon import PAPERS_COUNTS
from lymphstage.intake.entries import Entry
from lymphstage.intake.experiments import FIRST_ENCODER
from lymphstage.intake.naming import as_written
from lymphstage.phrases import counted
from lymphstage.project.rows import Split
from lymphstage.project.sheet import BAG_COLUMNS, NODES_COLUMN
from lymphstage.storage import write_table, write_text

SHEET, CONFIG = "slides.csv", "config.yaml"
CONFIG_TEMPLATE = """\
# Whatever is not set here has the paper's value. `lymphstage audit` shows what this config would do.
slides: slides.csv
results: results
{for_add}
# To apply a finished model, add:  routine: {{model: FOLDER}}
{experiments}
# For --profile slurm:
# slurm: {{account: NAME, cpu_partition: NAME, gpu_partition: NAME}}
"""


def check_new(folder: Path) -> None:
    if existing := [name for name in (SHEET, CONFIG) if (folder / name).exists() or (folder / name).is_symlink()]:
        raise InputError(f"{folder} already has {' and '.join(existing)}. Name a new folder, or use `lymphstage add`")


def write_project(
    folder: Path, entries: Sequence[Entry], experiments: dict[str, Any], for_add: dict[str, Any]
) -> list[str]:
    """Write the two files, and return what the user should know of them. `for_add` holds settings for later slides."""
    sheet, owners = folder / SHEET, defaultdict(list)
    for entry in entries:
        owners[entry.slide.lower()].append(str(entry.path))
    clashes = [f"{' and '.join(paths)} would share the id {name!r}" for name, paths in owners.items() if paths[1:]]
    refuse("The slides", clashes)
    rows = [
        {column: as_written(cell, sheet) if isinstance(cell, Path) else cell for column, cell in asdict(entry).items()}
        for entry in entries
    ]
    unused = [column for column in (*BAG_COLUMNS, "centre") if not any(row[column] for row in rows)]
    write_table(sheet, [column for column in rows[0] if column not in unused], rows)
    listing = yaml.safe_dump({"experiments": experiments}, sort_keys=False, default_flow_style=None)
    parts = {
        "experiments": listing if experiments else "experiments:\n",
        "for_add": "".join(yaml.safe_dump({key: value}) for key, value in for_add.items() if value),
    }
    write_text(folder / CONFIG, CONFIG_TEMPLATE.format(**parts))
    return list(_summary(folder, entries, experiments))


def _summary(folder: Path, entries: Sequence[Entry], experiments: dict[str, Any]) -> Iterator[str]:
    yield f"Wrote {folder / SHEET} and {folder / CONFIG}, with {counted(len(entries), 'slide')}:"
    counts = Counter((entry.cohort or entry.dataset, entry.split) for entry in entries)
    for cohort in dict.fromkeys(cohort for cohort, _ in counts):
        yield f"  {cohort}: " + ", ".join(
            f"{counts[cohort, split]} {split}" for split in Split if counts[cohort, split]
        )
    if any(cohort == "camelyon17" and split != Split.PREDICT for cohort, split in counts):
        ours = " and ".join(f"{counts['camelyon17', split]} {split}" for split in PAPERS_COUNTS)
        papers = " and ".join(map(str, PAPERS_COUNTS.values()))
        yield f"The stager has {ours} slides, where the paper has {papers}: patients with outlines train the detector."
    if any(not entry.cohort and entry.split == Split.PREDICT for entry in entries):
        yield "Slides with no label are `predict`. Give the negative ones a label and a split in the sheet."
    if any(not entry.cohort and entry.label and not entry.patient for entry in entries):
        yield "Slides without a patient were split one by one. If a patient has several, use --pattern."
    if any(entry.patient and not entry.nodes_on_slide for entry in entries):
        yield f"Where a slide has several pieces of tissue, say how many nodes they are in the column {NODES_COLUMN}."
    if "first" in experiments and experiments["first"]["network"]["architecture"] == FIRST_ENCODER:
        yield f"`first` downloads {FIRST_ENCODER} (4.6 GB), and needs a GPU and the extra `transformers`."
    if "first" in experiments and len(experiments) > 1:
        yield "Only `first` is quick. The other experiments need a GPU for days: delete those that you do not want."
    if experiments:
        yield f"Experiments: {', '.join(experiments)}. Next: cd {folder} && lymphstage audit"
    else:
        yield "No dataset has enough labelled slides to train on. Use --labels, or name a model in the config."
