"""Settling what a map needs to know, from the source and the user's options. What neither states is asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lymphstage.errors import InputError
from lymphstage.importing.published import Published
from lymphstage.networks.imported_detector import Classes, Resizing
from lymphstage.phrases import listed

TUMOUR_NAMES = r"tumou?r|metastas[ie]s|metastatic|cancer|carcinoma|malignant"
OTHER_NAMES = rf"other|normal|benign|negative|healthy|background|(no|non|not)({TUMOUR_NAMES})"
# PatchCamelyon labels a patch by its central third, so a longer step would leave tissue unjudged.
STEPS_PER_PATCH = 3
# Lesions are measured in whole cells, and the smallest that changes a stage is 200 µm long.
MAX_DEFAULT_STEP_UM = 50


@dataclass(frozen=True)
class Choices:
    spacing_um: float
    patch_px: int
    step_px: int
    resizing: Resizing
    classes: Classes


def choose(
    published: Published,
    spacing_um: float | None,
    tumour_classes: Sequence[str | int],
    patch_px: int | None,
    step_px: int | None,
) -> Choices:
    """An option replaces what the source states."""
    names = published.class_names
    spacing_um = published.spacing_um if spacing_um is None else spacing_um
    patch_px = published.patch_px if patch_px is None else patch_px
    tumour = sorted({_number_of(each, names) for each in tumour_classes}) or _evidently_tumour(names)
    if spacing_um is None or patch_px is None or not tumour:
        questions = {
            "--spacing, the micrometres per pixel of its patches": spacing_um is None,
            "--patch-px, the side of a patch": patch_px is None,
            _class_question(names): not tumour,
        }
        asked = [question for question, is_open in questions.items() if is_open]
        raise InputError("\n  - ".join(["it does not state all that a map needs. Give", *asked]))
    if len(tumour) == len(names) > 1:
        raise InputError("all of its classes would be tumour, and so would all tissue. Check --tumour-class")
    if not 0.1 <= spacing_um <= 8:
        raise InputError(f"--spacing must be from 0.1 to 8 micrometres per pixel, but is {spacing_um:g}")
    if not 16 <= patch_px <= 2048:
        raise InputError(f"--patch-px must be from 16 to 2048, but is {patch_px}")
    resizing = published.resizing or Resizing(patch_px, patch_px)
    seen_px = patch_px * resizing.cropped_px // resizing.resized_px
    if step_px is None:
        step_px = default_step_px(seen_px, spacing_um)
    elif not 1 <= step_px <= seen_px:
        raise InputError(f"--step-px must be from 1 to {seen_px}, or some tissue would never be looked at")
    return Choices(spacing_um, patch_px, step_px, resizing, Classes(names, tumour))


def default_step_px(seen_px: int, spacing_um: float) -> int:
    return max(min(seen_px // STEPS_PER_PATCH, int(MAX_DEFAULT_STEP_UM / spacing_um)), 1)


def numbered(names: Sequence[str]) -> list[str]:
    return [name if name == str(number) else f"{number} ({name})" for number, name in enumerate(names)]


def _class_question(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"--tumour-class 0, if its one output, {numbered(names)[0]}, is the probability of tumour"
    return f"--tumour-class, once for each class that is tumour, out of {listed(numbered(names))}"


def _number_of(wanted: str | int, names: Sequence[str]) -> int:
    text = str(wanted).strip().casefold()
    meant = [number for number, name in enumerate(names) if text in (name.strip().casefold(), str(number))]
    if len(meant) > 1 and isinstance(wanted, int):
        return wanted
    if len(meant) != 1:
        raise InputError(f"--tumour-class {wanted} must name exactly one of its classes: {listed(numbered(names))}")
    return meant[0]


def _evidently_tumour(names: Sequence[str]) -> list[int]:
    """Return the tumour classes if no name leaves a doubt: a class such as `DCIS` must not pass for healthy."""
    words = [re.sub(r"[\s_-]", "", name.lower()) for name in names]
    if not all(re.fullmatch(f"{TUMOUR_NAMES}|{OTHER_NAMES}", word) for word in words):
        return []
    return [number for number, word in enumerate(words) if re.fullmatch(TUMOUR_NAMES, word)]
