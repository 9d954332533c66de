"""The report: one HTML file that needs no network."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from lymphstage import __version__
from lymphstage.metrics.evaluation import Evaluation, Metric
from lymphstage.project.settings import MetricSettings
from lymphstage.report.curves import draw_curves


def render(
    scope: str, evaluations: Mapping[str, Evaluation], troubled: Mapping[str, str], settings: MetricSettings
) -> str:
    cohorts: dict[str, dict[str, dict[str, Metric]]] = defaultdict(lambda: defaultdict(dict))
    for experiment, evaluation in evaluations.items():
        for metric in evaluation.metrics:
            cohorts[metric.cohort][metric.metric][experiment] = metric
    figures = {
        cohort: {
            kind: b64encode(draw_curves(kind, column)).decode()
            for kind, column in columns.items()
            if any(metric.curve for metric in column.values())
        }
        for cohort, columns in cohorts.items()
    }
    templates = Environment(
        loader=PackageLoader("lymphstage.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html.jinja").render(
        scope=scope,
        evaluations=evaluations,
        cohorts=cohorts,
        figures=figures,
        troubled=troubled,
        settings=settings,
        version=__version__,
    )
