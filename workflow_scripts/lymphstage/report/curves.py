"""FROC and ROC curves as SVG."""

import io
from collections.abc import Mapping

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.froc import FALSE_POSITIVE_RATES

X_LABELS = {"froc": "False positives per slide", "auc": "False positive rate"}
LINE_STYLES = ("-", "--", "-.", ":")


def draw_curves(kind: str, by_experiment: Mapping[str, Metric]) -> bytes:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (experiment, metric) in enumerate(by_experiment.items()):
        if metric.curve:
            # Good detectors share much of their curve, and dashes let each show through.
            style = LINE_STYLES[index % len(LINE_STYLES)]
            axes.plot(*metric.curve, style, color=colormaps["tab10"](index % 10), label=experiment, clip_on=False)
    axes.set(xlabel=X_LABELS[kind], ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    if kind == "froc":
        axes.set_xscale("symlog", base=2, linthresh=FALSE_POSITIVE_RATES[0], linscale=0.5)
        axes.set_xticks(ticks := (0, *FALSE_POSITIVE_RATES), [f"{tick:g}" for tick in ticks])
    axes.grid(color="0.9")
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "lymphstage"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
