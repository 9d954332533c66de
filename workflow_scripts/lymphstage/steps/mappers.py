"""One detector's steps in memory, from a slide and its mask to a likelihood map."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lymphstage.errors import InputError
from lymphstage.inference.mapping import OnProgress
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.head_experiments import ONE_ORIENTATION
from lymphstage.project.kinds import OTHER_TOOL
from lymphstage.project.settings import InferenceSettings, NetworkSettings, Precision
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask
from lymphstage.steps import apply_head, embed
from lymphstage.steps import map as map_step

MapSlide = Callable[[Slide, TissueMask, OnProgress], LikelihoodMap]


def network_mapper(
    weights: Path, network: NetworkSettings, inference: InferenceSettings, skip_below: float, tile_px: int | None = None
) -> MapSlide:
    return partial(map_step.map_slide, map_step.prepare(weights, network, inference, skip_below, tile_px))


def head_mapper(weights: Path, encoder: Path, network: NetworkSettings, precision: Precision) -> MapSlide:
    head, embedder = apply_head.prepare(weights), embed.prepare(None, encoder, network, precision)
    return lambda image, mask, progress: head.map(embed.embed_slide(embedder, image, mask, progress))


def check_head(folder: Path, network: NetworkSettings, inference: InferenceSettings) -> None:
    if network.architecture == OTHER_TOOL:
        raise InputError(
            f"{folder} has learnt from another tool's features, and has no encoder. "
            "Apply it in a project, as an experiment with `model` and `embeddings`"
        )
    if inference.orientations > 1:
        raise InputError(f"{folder}: {ONE_ORIENTATION}")
