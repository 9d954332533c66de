"""Sorting a file's images into scenes, their levels and focal planes, and pictures that are no scans.

In doubt an image is a scene, so that it is examined.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphstage.project.rows import MPP_BOUNDS
from lymphstage.slides.files import SlideFile
from lymphstage.slides.levels import Level, ReducedLevel, Shape
from lymphstage.slides.likeness import is_reduction, looks_like_label, sharpest_if_alike
from lymphstage.slides.mosaic import Placed, joined
from lymphstage.slides.scan import MAX_CROPPING, Scan, Spacing, downsample_of, level_scales

# The word alone, on a line or in an element of its own. Among other words, `macro` can be a diagnosis.
PICTURE_NAME = re.compile(
    r"(^|<ImageType>)(slide[ _]?)?(label|macro|overview|thumbnail|preview)([ _]?image)?( \d+x\d+)?\s*($|<)",
    re.IGNORECASE | re.MULTILINE,
)
MAX_ASSOCIATED_PIXELS = 25_000_000
# An overview of the glass is coarser than any scan that is read for cells, and than this file's scans.
MIN_OVERVIEW_UM, MIN_OVERVIEW_RATIO, MAX_GLASS_UM = 1.5, 3.9, 160_000
# Levels can be padded or cropped by a tile of this side.
MAX_PADDING_PX = 1024
OVERVIEW_SCALE = 16


@dataclass(eq=False)
class FileImage:
    """An image as a file lists it. It is not decoded unless it is needed."""

    shape: Shape
    # Its own pixels, and then any levels that the file ties to it.
    open_levels: Callable[[], list[Level]]
    spacing_um: Spacing | None = None
    name: str = ""
    icc_profile: bytes | None = None
    tiled: bool = True
    # The file says that it is a smaller copy of another image.
    reduced: bool = False
    # The focal planes of one scene have the same value.
    stack: Hashable = None
    # Where it lies on the glass, as x and y.
    corner_um: tuple[float, float] | None = None
    # Its writer is known to spoil the smaller levels at times.
    doubt_levels: bool = False

    @cached_property
    def levels(self) -> list[Level]:
        return self.open_levels()


class Scene:
    def __init__(self, first: FileImage) -> None:
        self.first = first
        self.copies: list[FileImage] = []

    def scale_of(self, image: FileImage) -> float:
        spacings = self.first.spacing_um, image.spacing_um
        resolutions = [1 / each[0] for each in spacings if each] if all(spacings) else []
        shapes = self.first.shape, image.shape
        return level_scales(shapes, [1, downsample_of(*shapes)], resolutions)[1]

    def has_room_for(self, image: FileImage) -> bool:
        """Say whether the image has the shape of a level that the scene still lacks."""
        scale = self.scale_of(image)
        gaps = (abs(whole / scale - side) for whole, side in zip(self.first.shape, image.shape, strict=True))
        taken = any(image.shape == copy.shape for copy in self.copies)
        return scale > MAX_CROPPING and max(gaps) <= MAX_PADDING_PX and not taken

    def is_multiple_of(self, image: FileImage) -> bool:
        """Say whether the image has the very shape of a level, without padding."""
        scale = self.scale_of(image)
        return all(abs(whole / scale - side) <= 1 for whole, side in zip(self.first.shape, image.shape, strict=True))

    def shows(self, image: FileImage) -> bool:
        scale = self.scale_of(image)
        finer = [(self.scale_of(copy), copy) for copy in self.copies if copy.shape > image.shape]
        finer_scale, nearest = max(finer, key=lambda pair: pair[0], default=(1.0, self.first))
        alike = is_reduction(nearest.levels[0], image.levels[0], scale / finer_scale)
        # Where both are featureless, only the pixel size can tell. Some writers give every level that of the first.
        return alike if alike is not None else not _as_fine(self.first, image)

    def scan(self, file: SlideFile) -> Scan:
        first = self.first
        shapes = [level.shape for level in first.levels]
        tied = level_scales(shapes, [downsample_of(first.shape, shape) for shape in shapes], [])
        # A thumbnail in strips is not always the whole scene.
        by_scale = {self.scale_of(copy): copy.levels[0] for copy in self.copies if copy.tiled or not first.tiled}
        by_scale |= dict(zip(tied[::-1], first.levels[::-1], strict=True))
        if first.doubt_levels and (second := min(by_scale.keys() - {1}, default=None)):
            # That writer stores all levels alike, and one tile may show that the rest need never be decoded.
            by_scale[second].take_colour_space(by_scale[1])
            is_spoilt = is_reduction(by_scale[1], by_scale[second], second) is False
            by_scale = {1.0: by_scale[1]} if is_spoilt else by_scale
        by_scale |= _down_to_overview(file, by_scale[max(by_scale)], max(by_scale))
        scales = sorted(by_scale)
        return Scan([by_scale[scale] for scale in scales], scales, first.spacing_um, first.icc_profile)


def _down_to_overview(file: SlideFile, coarsest: Level, scale: float) -> dict[float, Level]:
    """Return the levels that a pyramid lacks beyond its coarsest, by their scales."""
    gap = int(OVERVIEW_SCALE / scale)
    if gap <= 2:
        return {}
    levels = {1: coarsest} | {factor: level for factor, level in coarsest.inner_levels().items() if 2 * factor <= gap}
    nearest = max(levels)
    levels[gap // nearest * nearest] = ReducedLevel(file, levels[nearest], gap // nearest)
    return {scale * factor: level for factor, level in levels.items()}


def scenes_among(file: SlideFile, images: Sequence[FileImage]) -> list[Scene]:
    """Return the scenes in the file's order, each with its smaller copies."""
    scans = [image for image in images if not _is_named_picture(image)] or list(images[:1])
    if not scans:
        raise file.fault("holds no scan")
    scenes: list[Scene] = []
    for image in sorted(scans, key=lambda image: -math.prod(image.shape)):
        if _is_unnamed_picture(image, scans):
            continue
        if owner := _owner_of(image, scenes):
            owner.copies.append(image)
        elif not scenes or not (image.reduced or _is_overview(image, scans) or _is_unmarked_label(image, scans)):
            scenes.append(Scene(image))
    scenes = [scene for scene in scenes if not _is_overview(scene.first, scans)] or scenes
    return sorted(scenes, key=lambda scene: scans.index(scene.first))


def _owner_of(image: FileImage, scenes: Sequence[Scene]) -> Scene | None:
    """Return the scene of which an image is a smaller copy. Pixels are compared only where the file leaves doubt."""
    fitting = [scene for scene in scenes if scene.has_room_for(image)]
    if image.reduced and len(scenes) == 1 and fitting:
        if fitting[0].first.tiled and not image.tiled:
            return None
        if fitting[0].is_multiple_of(image):
            return fitting[0]
    return next((scene for scene in fitting if scene.shows(image)), None)


def scan_of(file: SlideFile, scenes: Sequence[Scene]) -> Scan:
    """Return one scan that shows all scenes, each in its sharpest focal plane."""
    stacks: dict[Hashable, list[Placed]] = defaultdict(list)
    for scene in scenes:
        stack = scene if scene.first.stack is None else scene.first.stack
        stacks[stack].append(Placed(scene.scan(file), scene.first.corner_um))
    chosen = []
    for planes in stacks.values():
        sharpest = sharpest_if_alike([plane.scan for plane in planes]) if len(planes) > 1 else None
        chosen += planes if sharpest is None else [planes[sharpest]]
    if len(chosen) == 1 and not any(chosen[0].corner_um or ()):
        return chosen[0].scan
    stated = next((each.scan.spacing_um for each in chosen if _is_plausible(each.scan.spacing_um)), None)
    for index, (scan, corner_um) in enumerate(chosen):
        if stated and not _is_plausible(scan.spacing_um):
            chosen[index] = Placed(replace(scan, spacing_um=stated), corner_um)
    return joined(chosen)


def _is_plausible(spacing_um: Spacing | None) -> bool:
    return spacing_um is not None and MPP_BOUNDS[0] <= spacing_um[0] <= MPP_BOUNDS[1]


def _as_fine(first: FileImage, second: FileImage) -> bool:
    if first.spacing_um and second.spacing_um:
        return math.isclose(first.spacing_um[0], second.spacing_um[0], rel_tol=0.01)
    return False


def _is_named_picture(image: FileImage) -> bool:
    """No label is as large as a scan."""
    return bool(PICTURE_NAME.search(image.name)) and math.prod(image.shape) < MAX_ASSOCIATED_PIXELS


def _is_unnamed_picture(image: FileImage, scans: Sequence[FileImage]) -> bool:
    return not image.tiled and _may_be_picture(image, [scan for scan in scans if scan.tiled])


def _is_unmarked_label(image: FileImage, scans: Sequence[FileImage]) -> bool:
    return _may_be_picture(image, scans) and looks_like_label(image.levels[0])


def _may_be_picture(image: FileImage, scans: Sequence[FileImage]) -> bool:
    """Beside a scan that states its pixel size, a label is small and states none."""
    is_small = math.prod(image.shape) < MAX_ASSOCIATED_PIXELS
    return is_small and not _is_plausible(image.spacing_um) and any(_is_plausible(scan.spacing_um) for scan in scans)


def _is_overview(image: FileImage, scans: Sequence[FileImage]) -> bool:
    finest_um = min((scan.spacing_um[0] for scan in scans if scan.spacing_um), default=np.inf)
    if not image.spacing_um or max(image.shape) * image.spacing_um[0] > MAX_GLASS_UM:
        return False
    return image.spacing_um[0] > max(MIN_OVERVIEW_UM, MIN_OVERVIEW_RATIO * max(finest_um, MPP_BOUNDS[0]))
