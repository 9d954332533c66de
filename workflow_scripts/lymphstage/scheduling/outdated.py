"""Keeping tables and pages that are out of date from looking current, until a run has replaced them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lymphstage.project.paths import banner_style, outdated
from lymphstage.storage import now, write_text

LOCKS = Path(".snakemake/locks")
TABLES = (".csv", ".tex")
BANNER_START = '<body>\n<p class="warning" id="outdated">'
BANNER_LOOKS = "display: block; padding: .25rem 1rem; font-weight: 600; background: #fff3e0; border: 2px solid #e65100;"
REASON = "No run has finished since the project changed."


def mark_outdated(summaries: Iterable[Path]) -> None:
    """Rename each table, so that no program reads it by mistake, and put a banner on each page."""
    since = f"Out of date since {now()}."
    for path in filter(Path.exists, _files_to_mark(summaries)):
        if path.suffix in TABLES:
            path.replace(outdated(path))
        elif path.suffix == ".css":
            if not path.stat().st_size:
                write_text(path, f'body::before {{ content: "{since} {REASON}"; {BANNER_LOOKS} }}\n')
        elif BANNER_START not in (page := path.read_text(encoding="utf-8")):
            write_text(path, page.replace("<body>", f"{BANNER_START}<strong>{since}</strong> {REASON}</p>", 1))


def mark_outdated_unless_running(summaries: Iterable[Path]) -> None:
    """A run that is going still needs its tables."""
    if not any(LOCKS.glob("*")):
        mark_outdated(summaries)


def mark_current(summaries: Iterable[Path]) -> None:
    """Undo that, for a project that has been changed back."""
    for path in _files_to_mark(summaries):
        if path.suffix in TABLES and not path.exists():
            outdated(path).replace(path)
        elif path.suffix == ".css":
            write_text(path, "")
        elif path.suffix == ".html" and BANNER_START in (page := path.read_text(encoding="utf-8")):
            write_text(path, re.sub(f"{BANNER_START}.*?</p>", "<body>", page, count=1))


def discard_outdated(outputs: Iterable[Path]) -> None:
    for path in outputs:
        if path.suffix in TABLES:
            outdated(path).unlink(missing_ok=True)


def _files_to_mark(summaries: Iterable[Path]) -> Iterator[Path]:
    """Yield each by the name that it has when it is current."""
    for path in summaries:
        if path.is_dir():
            tables = (each for suffix in TABLES for each in path.glob(f"*{suffix}"))
            yield from sorted({each.with_name(each.name.replace(".outdated.", ".")) for each in tables})
            # One style sheet marks thousands of pages. Those of the first release have none.
            yield from [banner_style(path)] if banner_style(path).exists() else path.rglob("*.html")
        elif path.suffix in (".csv", ".html"):
            yield path
