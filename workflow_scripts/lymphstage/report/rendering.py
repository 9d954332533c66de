"""The templates of all pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from lymphstage.phrases import counted, listed
from lymphstage.report import wording

TEMPLATES = Environment(
    loader=PackageLoader("lymphstage.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(score=wording.score_text, mm=wording.millimetres, time=wording.time_text, counted=counted)
TEMPLATES.filters["listed"] = listed
TEMPLATES.globals["wording"] = wording
