"""Which lesions were found, by size, and the errors that are most worth a look."""

import heapq
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from lymphstage.metrics.froc import Matches
from lymphstage.staging.sizes import MACRO_ABOVE_UM, MICRO_ABOVE_UM

SIZE_CLASSES = ("up to 0.2 mm", "0.2 to 2 mm", "over 2 mm")
SHOWN = 8


class SizeCount(BaseModel):
    cohort: str
    size: str
    lesions: int
    found: int


class Spot(NamedTuple):
    slide: str
    x_um: float
    y_um: float
    score: float
    size_um: float


def count_by_size(cohort: str, matches: Mapping[str, Matches]) -> Iterator[SizeCount]:
    places = [place for each in matches.values() for place in each.outlined]
    classes = np.searchsorted((MICRO_ABOVE_UM, MACRO_ABOVE_UM), [place.size_um for place in places])
    for index, size in enumerate(SIZE_CLASSES if places else ()):
        members = [place for place, found in zip(places, classes, strict=True) if found == index]
        yield SizeCount(cohort=cohort, size=size, lesions=len(members), found=sum(place.score > 0 for place in members))


def largest_missed(matches: Mapping[str, Matches]) -> list[Spot]:
    missed = (Spot(slide, *place) for slide, each in matches.items() for place in each.outlined if not place.score)
    return heapq.nlargest(SHOWN, missed, key=lambda spot: spot.size_um)


def surest_false_positives(matches: Mapping[str, Matches]) -> list[Spot]:
    spots = (Spot(slide, *place) for slide, each in matches.items() for place in each.false_places)
    return heapq.nlargest(SHOWN, spots, key=lambda spot: spot.score)
