"""Print each metric's mean and range over several runs: `python benchmarks/seeds.py RESULTS...`."""

import sys
from pathlib import Path

import pandas as pd

from measuring import header, row


def summarise(file, column, form):
    runs = pd.concat(pd.read_csv(Path(results, "report/test", file)) for results in sys.argv[1:])
    groups = runs[runs.metric.isin(["froc", "auc"])].groupby(["experiment", "cohort", "metric"], sort=False)[column]
    cells = groups.agg(lambda values: f"{values.mean():{form}} ({values.min():{form}} to {values.max():{form}})")
    table = cells.unstack(["cohort", "metric"], sort=False)
    header(column.capitalize(), *(f"{cohort} {metric.upper()}" for cohort, metric in table.columns))
    for experiment, line in table.iterrows():
        row(f"`{experiment}`", *line)


if __name__ == "__main__":
    summarise("metrics.csv", "value", ".2f")
    summarise("differences.csv", "difference", "+.3f")
