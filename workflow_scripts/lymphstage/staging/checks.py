"""What a call is checked against: the map's strongest and longest regions, and the doubts about the slide."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.quality.doubts import Doubt, Place
from lymphstage.staging.findings import regions_of
from lymphstage.storage import read_json, write_json


@dataclass(frozen=True)
class Focus:
    """A region of a map, placed at its highest cell."""

    diameter_um: float
    peak: float
    place: Place


@dataclass(frozen=True)
class Check:
    # From the longest to the strongest. A region that another outdoes in both ways can decide nothing.
    foci: tuple[Focus, ...]
    doubts: tuple[Doubt, ...]
    examined_mm2: float

    @classmethod
    def of(cls, heat: LikelihoodMap, threshold: float, doubts: Iterable[Doubt] = ()) -> Self:
        def focus(likelihood: np.ndarray, top: int, left: int, diameter_um: float, area_um2: float) -> Focus:
            row, column = divmod(int(likelihood.argmax()), likelihood.shape[1])
            x_um, y_um = map(float, heat.grid.centres_um(np.array(top + row), np.array(left + column)))
            return Focus(diameter_um, float(likelihood[row, column]), Place(area_um2 / 1e6, x_um, y_um))

        foci: list[Focus] = []
        found = regions_of(heat, threshold)
        for each in sorted(found, key=lambda each: (-each.region.diameter_um, -each.region.max_likelihood)):
            if not foci or each.region.max_likelihood > foci[-1].peak:
                likelihood = heat.likelihood[each.top :, each.left :][: len(each.inside), : each.inside.shape[1]]
                sizes = each.region.diameter_um, each.region.area_um2
                foci.append(focus(likelihood * each.inside, each.top, each.left, *sizes))
        # A metastasis can peak below the threshold, and an operating point may know that.
        foci = foci or [focus(heat.likelihood, 0, 0, 0, 0)]
        return cls(tuple(foci), tuple(doubts), heat.tissue_cells * heat.grid.spacing_um**2 / 1e6)

    @property
    def score(self) -> float:
        return self.foci[-1].peak

    def save(self, path: Path) -> None:
        write_json(path, "check", asdict(self))

    @staticmethod
    def load(path: Path) -> "Check":
        return _STORED.validate_python(read_json(path, "check"))


_STORED = TypeAdapter(Check)
