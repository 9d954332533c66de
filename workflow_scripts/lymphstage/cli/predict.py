"""`lymphstage predict`: a model on some slides, into a folder."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from lymphstage.api.model import Model
from lymphstage.errors import InputError, SlideError, refuse
from lymphstage.intake.discovery import find_slides
from lymphstage.project.hashes import fingerprint
from lymphstage.project.paths import exports
from lymphstage.project.recipes import recipe_of
from lymphstage.project.rows import Split
from lymphstage.project.slide_files import id_of
from lymphstage.project.table import read_table
from lymphstage.report.exports import write_exports
from lymphstage.report.pictures import overlay, thumbnail
from lymphstage.scheduling.records import package_versions
from lymphstage.slides.reader import Slide
from lymphstage.staging.findings import OK, Finding
from lymphstage.staging.tables import SLIDE_COLUMNS, slide_cells
from lymphstage.storage import read_json, write_json, write_table


def predict(paths: Sequence[Path], folder: Path, out: Path, orientations: int | None, mpp: float | None) -> None:
    slides = _by_id(paths, out)
    model = Model(folder, inference={"orientations": orientations} if orientations else {})
    table, troubled = _earlier_rows(out, model), {}
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with Progress(console=console, transient=True) as progress:
        bar = progress.add_task("Mapping", total=len(slides))
        for done, (slide, path) in enumerate(slides.items()):
            outputs = [
                out / f"maps/{slide}.h5",
                out / f"detections/{slide}.csv",
                out / f"overlays/{slide}.jpg",
                *exports(out, slide),
            ]
            try:
                found = model.predict(path, mpp, lambda share, done=done: progress.update(bar, completed=done + share))  # type: ignore[misc]
                finding, category = found.finding, found.category
                found.heat.save(outputs[0])
                found.detections.save(outputs[1], found.heat.mpp)
                with Slide(path, mpp) as image:
                    overlay(thumbnail(image), found.heat, found.detections).save(outputs[2])
                write_exports(outputs[3:], found.heat, found.detections, model.settings.detection.threshold)
            except SlideError as error:
                finding, category = Finding.failure(str(error)), None
                for output in outputs:
                    output.unlink(missing_ok=True)
            table[slide] = slide_cells(slide, Split.PREDICT, finding, category, model.stager.description)
            write_table(out / "slides.csv", SLIDE_COLUMNS, (table[each] for each in sorted(table)))
            if finding.status == OK:
                console.print(f"{slide}: {category}, score {finding.score:.3f}")
            else:
                troubled[slide] = finding
    for slide, finding in troubled.items():
        print(f"{slide}: {finding.status}", file=sys.stderr)
    if any(finding.failed for finding in troubled.values()):
        sys.exit(1)


def _by_id(paths: Sequence[Path], out: Path) -> dict[str, Path]:
    found = [each for path in paths for each in (find_slides(path, [out]) if path.is_dir() else [path])]
    files = list({path.resolve(): path for path in found}.values())
    ids = Counter(id_of(path).lower() for path in files)
    faults = [f"{path} would share the id {id_of(path)!r}. Rename it" for path in files if ids[id_of(path).lower()] > 1]
    refuse("The slides", faults if files else ["none was found"])
    return {id_of(path): path for path in files}


def _earlier_rows(out: Path, model: Model) -> dict[str, dict[str, object]]:
    """Return the rows that an earlier call left. A folder holds the results of one model, with one set of settings."""
    recipe = {"model": fingerprint(model.folder.weights), **recipe_of(model.settings)}
    record, table = out / "prediction.json", out / "slides.csv"
    if table.exists() and not record.exists():
        raise InputError(f"{table} was not written by predict, and would be replaced. Name another folder with --out")
    if table.exists() and read_json(record, "prediction")["recipe"] != recipe:
        raise InputError(f"{out} holds the results of another model or other settings. Name another folder with --out")
    write_json(record, "prediction", {"recipe": recipe, "packages": package_versions()})
    rows = read_table(table, SLIDE_COLUMNS, SLIDE_COLUMNS, "The table").rows.values() if table.exists() else ()
    return {cells["slide"]: dict(cells) for cells in rows}
