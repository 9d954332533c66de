"""The report's folder is passed on. It shows the slides of today's sheet by their ids, and nothing else of them."""

import shutil
from collections.abc import Collection

from lymphstage.project.paths import TEST, VALIDATION, Results
from lymphstage.project.rows import SlideRow


def without_paths(message: str, row: SlideRow) -> str:
    """A file's name or folder often holds the patient's."""
    for source, words in ((row.annotation, "its annotation file"), (row.mask, "its mask"), (row.file, "its file")):
        message = message.replace(str(source.path), words) if source else message
    return message


def remove_other_slides(results: Results, slides: Collection[str]) -> None:
    """Delete the pictures of slides that have left the sheet, and any earlier report that shows one."""
    folder = results.report_folder
    for path in (*folder.glob("thumbnails/*"), *folder.glob("layers/*/*")):
        # A layer's name has its kind between the id and the suffix.
        slide = path.with_suffix("").stem if path.suffix == ".png" else path.stem
        if slide not in slides and not path.name.startswith("."):
            path.unlink(missing_ok=True)
    for scope in (TEST, VALIDATION):
        if any(page.stem not in slides for page in results.report_parts(scope).glob("slides/*.html")):
            shutil.rmtree(results.report_parts(scope), ignore_errors=True)
            results.report_index(scope).unlink(missing_ok=True)
