"""Tasks: the units of work that are up to date or not. A job does one task, or one for each of several slides."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Kind:
    makes: str
    # Raise it when a change to the code changes the results.
    version: int = 1
    # Equal inputs give equal results, so they can be deleted, and remaking them outdates nothing.
    disposable: bool = False
    # It reports on failed slides, where another kind could not go on without them.
    tolerant: bool = False


KINDS = {
    "fetch": Kind("backbone", disposable=True),
    "tissue": Kind("tissue network"),
    "mask": Kind("tissue mask", disposable=True),
    "quality": Kind("quality measurement"),
    "outlines": Kind("outline file", disposable=True),
    "cache": Kind("patch cache", disposable=True),
    "mine": Kind("cache of hard negatives", disposable=True),
    "train": Kind("detector"),
    "fisher": Kind("Fisher estimate", version=2),
    "appearance": Kind("record of its training tissue", tolerant=True),
    "map": Kind("map"),
    "detect": Kind("detection file"),
    "check": Kind("check"),
    "slide_networks": Kind("pair of slide networks"),
    "features": Kind("feature file"),
    "folds": Kind("cross-validation"),
    "thumbnail": Kind("thumbnail"),
    "stager": Kind("stager"),
    "calibrate": Kind("calibration", tolerant=True),
    "refit": Kind("refitted stager", tolerant=True),
    "stage": Kind("stage table", version=2, tolerant=True),
    "evaluate": Kind("evaluation", version=2, tolerant=True),
    "report": Kind("report", version=2, tolerant=True),
}


class Task(NamedTuple):
    job: str
    experiment: str = ""
    key: str = ""
    scope: str = ""
    slide: str = ""

    @property
    def name(self) -> str:
        return "/".join(filter(None, self))

    @property
    def kind(self) -> Kind:
        return KINDS[self.job]

    @property
    def wildcards(self) -> dict[str, str]:
        return {name: value for name, value in zip(self._fields[1:], self[1:], strict=True) if value}

    @property
    def has_receipt(self) -> bool:
        """Whether its rule declares only a receipt.

        Snakemake deletes a job's outputs before it starts and when it fails. That must befall neither the finished
        slides of a pack nor a finished model.
        """
        return bool(self.slide) or self.job == "train"

    @property
    def title(self) -> str:
        """The task in a user's words, which keys are not."""
        return self._replace(key="").name.replace("/", " ")
