"""From the samples that a file stores to 8-bit RGB."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
import simplejpeg

from lymphstage.errors import SlideError
from lymphstage.slides.files import SlideFile
from lymphstage.slides.levels import BACKGROUND

MAX_SAMPLE_PIXELS = 20_000
BRIGHTEST_SHARE, MIN_BRIGHTNESS = 0.02, 170
# No colour has all of Y, Cb and Cr above this.
PALE_ONLY_IN_RGB = 185
# How far from 128 the chroma of the brightest pixels is: glass has next to none, and no bright colour has much.
CHROMA_OF_GLASS, CHROMA_OF_NOTHING_BRIGHT = 20, 45
# An Adobe segment, but for its last byte, which tells a decoder whether the components are YCbCr.
ADOBE_SEGMENT = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
START_OF_IMAGE = b"\xff\xd8"


def pooled(tiles: Iterable[np.ndarray]) -> np.ndarray:
    """Return some of the pixels of some tiles, as rows of samples."""
    rows = [tile.reshape(-1, tile.shape[-1]) for tile in tiles]
    return np.concatenate([each[:: len(each) // MAX_SAMPLE_PIXELS + 1] for each in rows] or [np.zeros((1, 3))])


def white_of(samples: np.ndarray) -> float:
    """Cameras of 10, 12 or 14 bits fill only part of 16, and files seldom say so. Glass is near their top."""
    lit = samples[..., :3][samples[..., :3] > 0]
    bright = float(np.percentile(lit, 99)) if lit.size else 0.0
    if samples.dtype.kind == "f" and bright < 2:
        return 1.0
    return 2.0 ** max(math.ceil(math.log2(bright + 1)), 8) - 1


def as_bytes(samples: np.ndarray, white: float) -> np.ndarray:
    if samples.dtype == np.uint8 and white == 255:
        return samples
    if samples.dtype != np.uint16:
        samples = np.nan_to_num(samples.astype(np.float32)).clip(0, white)
    return cv2.convertScaleAbs(samples.reshape(len(samples), -1), alpha=255 / white).reshape(samples.shape)


def on_white(rgba: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    if rgba[..., 3].min() == 255:
        return rgb
    alpha = cv2.merge([rgba[..., 3]] * 3)
    return cv2.add(rgb if premultiplied else cv2.multiply(rgb, alpha, scale=1 / 255), BACKGROUND - alpha)


def is_ycbcr(samples: np.ndarray, labelled: bool) -> bool:
    """Converters mislabel the colour space. Glass shows the true one: it is (243, 243, 243), or (243, 128, 128)."""
    if (samples.min(axis=1) > PALE_ONLY_IN_RGB).mean() > BRIGHTEST_SHARE:
        return False
    first, *others = np.median(samples[samples[:, 0] >= np.quantile(samples[:, 0], 1 - BRIGHTEST_SHARE)], axis=0)
    if first < MIN_BRIGHTNESS:
        return labelled
    return bool(np.abs(np.subtract(others, 128)).max() < (CHROMA_OF_NOTHING_BRIGHT if labelled else CHROMA_OF_GLASS))


def from_ycbcr(samples: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.ascontiguousarray(samples[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)


def decode_jpeg(data: bytes, ycbcr: bool, **smallest: int) -> np.ndarray:
    """Decode the components as they are, or from YCbCr, whatever the stream says of them. Any flaw is an error."""
    start = len(START_OF_IMAGE)
    while data[start] == 0xFF and data[start + 1] >> 4 == 0xE:
        start += 2 + int.from_bytes(data[start + 2 : start + 4])
    return simplejpeg.decode_jpeg(data[:2] + ADOBE_SEGMENT + bytes([ycbcr]) + data[start:], strict=True, **smallest)


def is_bright_field(samples: np.ndarray) -> bool:
    return bool(np.median(samples) > 0.6 * white_of(samples))


def not_colour(file: SlideFile, channels: int, bright_field: bool) -> SlideError:
    has = "one channel" if channels == 1 else f"{channels} channels"
    if bright_field:
        return file.fault(f"has {has}, and not the red, green and blue that H&E needs. Export it in colour")
    return file.fault(f"has {has} and a dark background, like a fluorescence slide, and is not H&E")
