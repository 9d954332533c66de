"""Finding the parts of a slide on which no detector could have seen a metastasis."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from lymphstage.project.settings import QualitySettings
from lymphstage.quality.appearance import Appearance
from lymphstage.quality.doubts import Doubt, Reason
from lymphstage.quality.measures import Measures
from lymphstage.quality.regions import cell_mm2, groups_of, neighbours
from lymphstage.quality.traits import Traits

# Under so heavy a blur, the fine band is only the noise of compression.
MIN_CONTRAST = 0.04
# Pinkness plus purpleness. Brown in place of eosin lowers both, and neither enough by itself.
MIN_MAGENTA = 0.22
# Collagen, muscle and blood are pale by nature, and pinker by this much than the tissue around them.
ACELLULAR_PINKNESS = 0.08
# Even they are not this pink.
EOSIN_ALONE = 0.65
# Optical densities. The gaps in tissue are as clear as glass, unless ink or a fold lies over them.
BLANK, TINTED_GAPS, DARK_GAPS, OPAQUE = 0.03, 0.15, 0.45, 1.8
MOST_OF_A_SCAN = 0.8
# Black ink of this width could hide a whole piece of tissue.
BLOT_CELLS = 5
# A missing tile is no chance reading, so less of it counts.
MIN_MISSING_MM2 = 0.012


def find_doubts(measures: Measures, settings: QualitySettings, appearance: Appearance) -> list[Doubt]:
    traits = Traits(measures)
    failed = _tests(traits, settings)
    unfit = np.logical_or.reduce(list(failed.values()))
    doubts = [*_spoilt(traits, failed, unfit, settings), *_unscanned(traits, settings), *_blotted(traits, settings)]
    # A piece that is spoilt is unfamiliar too, but saying so would add nothing.
    sound = (piece for piece in traits.pieces if piece.values(unfit).mean() < 0.5)
    doubts += filter(None, (appearance.doubt(traits, piece) for piece in sound))
    # No pen covers a whole scan, glass and all. A wrong colour space does.
    if (traits.cells["floor"][1:-1, 1:-1] > TINTED_GAPS).mean() > MOST_OF_A_SCAN:
        doubts = [replace(each, reason=Reason.NOT_HE) if each.reason == Reason.INK else each for each in doubts]
    return doubts or list(_too_little(traits, settings))


def _tests(traits: Traits, settings: QualitySettings) -> dict[Reason, np.ndarray]:
    """Mark the tissue that fails each test. The earlier of two reasons is the better explanation."""
    floor = traits.cells["floor"]
    off_colour = (traits.pinkness < settings.min_pinkness) | (traits.pinkness + traits.purpleness < MIN_MAGENTA)
    blurred = (traits.sharpness < settings.min_sharpness) | (traits.contrast < MIN_CONTRAST)
    ink_coloured = (traits.pinkness < settings.min_pinkness) | (traits.cells["inked"] > 0.5)
    tests = {
        Reason.INK: (ink_coloured & (floor > TINTED_GAPS)) | (~blurred & (floor > DARK_GAPS)),
        Reason.NOT_HE: off_colour,
        Reason.OUT_OF_FOCUS: blurred,
        Reason.PALE: _pale(traits, settings.min_darkness),
        Reason.UNMASKED: ~traits.masked,
    }
    return {reason: failed & traits.tissue for reason, failed in tests.items()}


def _spoilt(
    traits: Traits, failed: dict[Reason, np.ndarray], unfit: np.ndarray, settings: QualitySettings
) -> Iterator[Doubt]:
    """Yield the regions in which most of the tissue is unfit, each with its commonest reason."""
    first_failed = np.argmax(list(failed.values()), axis=0)
    prevailing = unfit & (2 * neighbours(unfit) > neighbours(traits.tissue))
    for group in groups_of(prevailing, traits.grid, settings.min_region_mm2):
        yield Doubt(list(failed)[np.bincount(group.values(first_failed)).argmax()], place=group.place)


def _pale(traits: Traits, min_darkness: float) -> np.ndarray:
    pale = traits.darkness < min_darkness
    for piece in traits.pieces:
        if (sound := ~piece.values(pale)).mean() > 0.5:
            usual = np.median(piece.values(traits.pinkness)[sound])
            pinkness = traits.pinkness[piece.window]
            acellular = piece.inside & (pinkness > usual + ACELLULAR_PINKNESS) & (pinkness < EOSIN_ALONE)
            pale[piece.window] &= ~acellular
    return pale


def _unscanned(traits: Traits, settings: QualitySettings) -> Iterator[Doubt]:
    stained, unscanned = traits.cells["stained"], traits.cells["unscanned"]
    blank = (stained > 0.75) & (traits.density < BLANK)
    missing = blank | ((unscanned > 0.5) & (traits.masked | traits.tissue))
    # Where the scan ends with no glass between it and dense tissue, the tissue goes on.
    cut_off = traits.beside_dense_tissue & (unscanned > 0.05) & (stained + unscanned > 0.8)
    for group in groups_of(missing | cut_off, traits.grid, MIN_MISSING_MM2):
        place = group.place
        if place.area_mm2 >= settings.min_region_mm2 or group.values(missing).mean() > 0.25:
            yield Doubt(Reason.NOT_SCANNED, place=place)


def _blotted(traits: Traits, settings: QualitySettings) -> Iterator[Doubt]:
    """Ink without texture lies on bare glass, unless it lets too little light through to tell."""
    cells = traits.cells
    opaque = ~traits.tissue & (cells["green"] > OPAQUE)
    black = (opaque & (cells["red"] > OPAQUE)).view(np.uint8)
    blots = cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((BLOT_CELLS,) * 2, np.uint8)).view(bool)
    smooth_ink = opaque | (~traits.tissue & (cells["inked"] > 0.5))
    on_tissue = smooth_ink & (traits.masked | traits.beside_dense_tissue)
    for group in groups_of(blots | on_tissue, traits.grid, settings.min_region_mm2):
        yield Doubt(Reason.INK, place=group.place)


def _too_little(traits: Traits, settings: QualitySettings) -> Iterator[Doubt]:
    area_mm2 = (traits.tissue & traits.masked).sum() * cell_mm2(traits.grid)
    if area_mm2 < settings.min_tissue_mm2:
        places = (group.place for group in groups_of(traits.cells["masked"] > 0, traits.grid, 0))
        largest = max(places, key=lambda place: place.area_mm2, default=None)
        point = replace(largest, outline_um=()) if largest else None
        yield Doubt(Reason.LITTLE_TISSUE, f"{area_mm2:.2f} mm² apart from fat", point)
