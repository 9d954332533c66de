"""`lymphstage predict`: a model on some slides, into a folder."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from lymphstage.api.model import Model
from lymphstage.api.prediction import Prediction
from lymphstage.cli.prediction_folder import PredictionFolder
from lymphstage.errors import InputError, SlideError, describe, refuse
from lymphstage.inference import mapping
from lymphstage.intake.discovery import find_slides
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.hashes import key_of
from lymphstage.project.rows import Source
from lymphstage.project.slide_files import id_of
from lymphstage.project.verdict_files import VerdictFolder, beside
from lymphstage.quality.doubts import review_count
from lymphstage.report.pictures import Placed, overlay, thumbnail
from lymphstage.slides.reader import Slide
from lymphstage.staging.calls import Call
from lymphstage.staging.findings import Finding
from lymphstage.staging.predicted import Entry, row_for
from lymphstage.verdicts.deciding import decide
from lymphstage.verdicts.store import verdicts_on_scan

TABLE_EVERY_SECONDS = 10


def predict(
    paths: Sequence[Path],
    folder: Path,
    out: Path,
    orientations: int | None,
    mpp: float | None,
    verdicts: Path | None = None,
) -> None:
    slides, verdicts = _by_id(paths, out), verdicts or beside(out)
    model = Model(folder, inference={"orientations": orientations} if orientations else {})
    results, calls, written = PredictionFolder(out, model), {}, 0.0
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    try:
        with Progress(console=console, transient=True) as progress:
            bar = progress.add_task("Mapping", total=len(slides))

            def advance(done: int, share: float) -> None:
                progress.update(bar, completed=done + share)

            for done, (slide, path) in enumerate(slides.items()):
                call = calls[slide] = _predict_into(results, model, slide, path, mpp, verdicts, partial(advance, done))
                if call.resolved:
                    console.print(f"{slide}: {call.category}{_grounds(call)}")
                if time.monotonic() - written > TABLE_EVERY_SECONDS:
                    results.slides.write_table()
                    written = time.monotonic()
    finally:
        results.slides.write_table()
    _finish(calls)


def _predict_into(
    results: PredictionFolder,
    model: Model,
    slide: str,
    path: Path,
    mpp: float | None,
    verdicts: Path,
    progress: mapping.OnProgress,
) -> Call:
    row = row_for(slide, _source(path), mpp)
    taken = f"{results.path} holds another slide of this name. Rename {path}, or name another folder with --out"
    if not results.claim(slide, row.file):
        return Call(Finding.failure(taken))
    # They are read after the map, during which a reader may give more.
    given = partial(verdicts_on_scan, VerdictFolder(verdicts), row.file.fingerprint)
    result: tuple[Prediction, Placed] | None = None
    try:
        found = model.decided(model.predict(path, mpp, progress), given())
        with Slide(path, mpp) as image:
            result = found, overlay(thumbnail(image), found.heat, found.detections, found.doubts)
        unreviewed, call = found.unreviewed, found.call
    except Exception as error:
        # A fault in the model or the options would befall every slide.
        if isinstance(error, InputError) and not isinstance(error, SlideError):
            raise
        unreviewed = Call(Finding.failure(describe(error)))
        call = decide(unreviewed, given(), None)
    if not results.may_replace(slide, result[0].heat if result else None):
        return Call(Finding.failure(taken))
    results.store(Entry(row, unreviewed, call), result)
    return call


def _source(path: Path) -> Source:
    """One that cannot be read fails by name later."""
    place = path.parent.resolve() / path.name
    with suppress(OSError):
        return Fingerprints().slide(place)
    return Source(path=place, fingerprint=f"missing {key_of(place)}")


def _grounds(call: Call) -> str:
    if call.review:
        return f", as reviewed by {' and '.join(call.review.readers)}"
    pieces = f", {len(call.positive_pieces)} of {len(call.pieces)} pieces positive" if call.pieces[1:] else ""
    return f", score {call.finding.score:.3f}{pieces}"


def _finish(calls: dict[str, Call]) -> None:
    for slide, call in calls.items():
        if not call.resolved:
            shown = f", and is at least {call.category}" if call.category else ""
            print(f"{slide}: {call.status}{shown}", file=sys.stderr)
    if doubted := [slide for slide, call in calls.items() if call.doubts]:
        print(review_count(doubted), file=sys.stderr)
    if any(call.finding.failed for call in calls.values()):
        sys.exit(1)


def _by_id(paths: Sequence[Path], out: Path) -> dict[str, Path]:
    found = [each for path in paths for each in (find_slides(path, [out]) if path.is_dir() else [path])]
    files = list({path.resolve(): path for path in found}.values())
    ids = Counter(id_of(path).lower() for path in files)
    faults = [f"{path} would share the id {id_of(path)!r}. Rename it" for path in files if ids[id_of(path).lower()] > 1]
    refuse("The slides", faults if files else ["none was found"])
    return {id_of(path): path for path in files}
