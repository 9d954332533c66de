"""The pixels of a TIFF's pages, in any layout and codec that tifffile decodes."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import imagecodecs
import numpy as np
import simplejpeg
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT, TIFF, TiffPage

from lymphstage.errors import SlideError
from lymphstage.slides.conversions import bio_formats_remedy
from lymphstage.slides.files import MAX_TILE_SAMPLES, SlideFile
from lymphstage.slides.formats import colours
from lymphstage.slides.formats.sampled_levels import SampledLevel, decode_wavelets
from lymphstage.slides.levels import Level, grid_of

JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
JPEG_2000 = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
)
SLOW_CODECS = (*JPEG_2000, COMPRESSION.JPEGXL, COMPRESSION.JPEGXR, COMPRESSION.WEBP, COMPRESSION.LZMA)
READ_COLOURS = ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED", "YCBCR", "CIELAB")

ReadBytes = Callable[[int, int], bytes]


class UnreadPixelsError(SlideError):
    """A sound TIFF, whose kind of pixels tifffile cannot give."""


class Plane:
    """The tiles or strips of a page, or of one of its samples where those are stored apart."""

    def __init__(self, page: TiffPage, read: ReadBytes, sample: int) -> None:
        self.page, self._read = page, read
        self.shape = page.imagelength, page.imagewidth
        self.tile = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        grid = -1, *grid_of(self.shape, self.tile)
        self.offsets = np.array(page.dataoffsets, np.int64).reshape(grid)[sample]
        self.sizes = np.array(page.databytecounts, np.int64).reshape(grid)[sample] * (self.offsets > 0)
        self._first_index = sample * self.offsets.size
        self.samples = 1 if page.planarconfig == PLANARCONFIG.SEPARATE else page.samplesperpixel
        self.is_plain_jpeg = page.compression == COMPRESSION.JPEG and page.bitspersample == 8 and self.samples in (1, 3)
        # tifffile makes a page's decoder when it is first asked for, which no two threads may do.
        self._decode = page.decode

    def decode(self, row: int, column: int, factor: int = 1) -> np.ndarray:
        data = self._read(int(self.offsets[row, column]), int(self.sizes[row, column]))
        if factor > 1:
            if self.is_plain_jpeg:
                return self._decode_jpeg(data, min_height=self.tile[0] // factor, min_width=self.tile[1] // factor)
            return decode_wavelets(data, factor).astype(self.page.dtype, copy=False)
        if self.is_plain_jpeg:
            pixels = self._decode_jpeg(data)
        else:
            index = self._first_index + row * self.offsets.shape[1] + column
            segment, *_ = self._decode(data, index, jpegtables=self.page.jpegtables, jpegheader=self.page.jpegheader)
            assert segment is not None
            pixels = segment[0]
        height = min(self.tile[0], self.shape[0] - row * self.tile[0])
        width = min(self.tile[1], self.shape[1] - column * self.tile[1])
        if not (height <= pixels.shape[0] <= self.tile[0] and width <= pixels.shape[1] <= self.tile[1]):
            raise ValueError("a tile has another size than its level states")
        return pixels[:height, :width]

    def _decode_jpeg(self, data: bytes, **smallest: int) -> np.ndarray:
        """This is faster than tifffile's decoder, and does not fill a tile that breaks off with grey."""
        start = self.page.jpegtables[:-2] if self.page.jpegtables else colours.START_OF_IMAGE
        if self.samples == 1:
            return simplejpeg.decode_jpeg(start + data[2:], "GRAY", strict=True, **smallest)
        if self.page.photometric == PHOTOMETRIC.RGB:
            # A JFIF segment overrules this one, and rightly: some writers label their YCbCr as RGB.
            start += colours.ADOBE_SEGMENT + b"\0"
        return simplejpeg.decode_jpeg(start + data[2:], strict=True, **smallest)


class TiffLevel(SampledLevel):
    """One page in colour, or a grey page for each of red, green and blue."""

    def __init__(self, file: SlideFile, read: ReadBytes, pages: Sequence[TiffPage]) -> None:
        self.page = pages[0]
        _refuse_undecodable(file, self.page)
        self.planes = [Plane(page, read, sample) for page in pages for sample in range(page.shaped[0])]
        first = self.planes[0]
        if any((plane.offsets + plane.sizes).max() > self.page.parent.filehandle.size for plane in self.planes):
            raise file.truncated()
        for plane in self.planes[1:]:
            if (plane.shape, plane.tile) != (first.shape, first.tile):
                raise file.fault(f"has channels that are laid out differently. {bio_formats_remedy(file.path)}")
            if ((plane.sizes > 0) != (first.sizes > 0)).any():
                raise file.fault("is damaged: some of its tiles lack a colour")
        super().__init__(file, first.shape, first.tile, first.sizes)
        self.black, self.white = 0.0, 255.0
        self.slow_to_decode = self.page.compression in SLOW_CODECS
        # The mean of two places in a palette is no colour.
        has_means = self.page.is_tiled and self.page.photometric != PHOTOMETRIC.PALETTE
        self.is_jpeg = has_means and all(plane.is_plain_jpeg for plane in self.planes)
        self.is_jpeg_2000 = has_means and all(page.compression in JPEG_2000 for page in pages)

    def as_rgb(self, stored: np.ndarray) -> np.ndarray:
        page = self.page
        if page.photometric == PHOTOMETRIC.PALETTE:
            return self._palette[stored[..., 0]]
        pixels = colours.as_bytes(stored - np.float32(self.black) if self.black else stored, self.white)
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return cv2.multiply(255 - pixels[..., :3], cv2.merge([255 - pixels[..., 3]] * 3), scale=1 / 255)
        if page.photometric == PHOTOMETRIC.CIELAB:
            # TIFF's a and b are signed, and OpenCV's count from 128.
            return cv2.cvtColor(pixels[..., :3] ^ np.array([0, 128, 128], np.uint8), cv2.COLOR_Lab2RGB)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return 255 - pixels[..., :3]
        if self._is_ycbcr:
            return colours.from_ycbcr(pixels)
        if pixels.shape[2] == 4 and page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)):
            return colours.on_white(pixels, page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA)
        return pixels[..., :3]

    def stored(self, row: int, column: int, factor: int = 1) -> np.ndarray:
        parts = [plane.decode(row, column, factor) for plane in self.planes]
        if len(parts) == 1:
            return parts[0]
        return cv2.merge(parts) if parts[0].dtype in (np.uint8, np.uint16) else np.concatenate(parts, axis=2)

    @cached_property
    def _palette(self) -> np.ndarray:
        assert self.page.colormap is not None
        colormap = self.page.colormap.T
        return (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)

    @cached_property
    def _is_ycbcr(self) -> bool:
        """Whether the decoder's output still is. JPEG's converts it, and JPEG 2000's does so for some streams."""
        page = self.page
        if page.compression in JPEGS and len(self.planes) == 1:
            return False
        labelled = page.photometric == PHOTOMETRIC.YCBCR or page.compression == COMPRESSION.APERIO_JP2000_YCBC
        if not labelled and page.compression not in JPEG_2000:
            return False
        return colours.is_ycbcr(colours.as_bytes(self.samples[:, :3], self.white), labelled)


def levels_of(file: SlideFile, read: ReadBytes, pages: Sequence[TiffPage]) -> list[Level]:
    """Return an image that has a page for each channel, and then the levels in their SubIFDs."""
    smaller = [_sub_levels(file, page) for page in pages]
    levels = [TiffLevel(file, read, each) for each in (pages, *zip(*smaller, strict=False))]
    page, coarsest = pages[0], levels[-1]
    if page.photometric == PHOTOMETRIC.PALETTE:
        return list(levels)
    channels = sum(each.samplesperpixel for each in pages)
    is_colour = channels == 3 or (
        channels > 3 and page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    )
    if not is_colour and not (channels == 4 and colours.is_bright_field(coarsest.samples)):
        raise colours.not_colour(file, channels, colours.is_bright_field(coarsest.samples))
    if page.sampleformat == SAMPLEFORMAT.INT and (page.bitspersample == 8 or coarsest.samples.min() < 0):
        for level in levels:
            level.black, level.white = -(2.0 ** (page.bitspersample - 1)), 2.0**page.bitspersample - 1
    elif page.bitspersample != 8:
        # Ink is least where there is glass, so its samples do not show their range.
        by_depth = page.bitspersample < 8 or page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.MINISWHITE)
        white = 2.0**page.bitspersample - 1 if by_depth else colours.white_of(coarsest.samples)
        for level in levels:
            level.white = white if level.page.bitspersample == page.bitspersample else level.white
    return list(levels)


def _sub_levels(file: SlideFile, page: TiffPage) -> list[TiffPage]:
    if not page.subifds:
        return []
    pages: list[TiffPage] = []
    for offset in page.subifds:
        if not 0 < offset < page.parent.filehandle.size:
            raise file.truncated("some of its levels are missing")
        page.parent.filehandle.seek(offset)
        pages.append(TiffPage(page.parent, (page.index, len(pages))))
    # A label can be kept there too, but has another shape.
    return sorted((each for each in pages if _is_level_of(page, each)), key=lambda each: -each.imagewidth)


def _is_level_of(page: TiffPage, smaller: TiffPage) -> bool:
    factor = page.imagewidth / smaller.imagewidth
    gap_px = abs(page.imagelength / factor - smaller.imagelength)
    same_kind = smaller.samplesperpixel == page.samplesperpixel and not smaller.is_mask
    return same_kind and factor > 1 and gap_px <= 1 + 2 * page.imagelength / page.imagewidth


def _refuse_undecodable(file: SlideFile, page: TiffPage) -> None:
    if page.imagedepth > 1:
        raise file.fault("is a volume in one page, which is not read. Export one focal plane of it")
    if page.is_tiled and math.prod(page.chunks) > MAX_TILE_SAMPLES:
        raise file.fault(f"is damaged: it states tiles of {' × '.join(map(str, page.chunks))} samples")
    try:
        TIFF.DECOMPRESSORS[page.compression]
    except (KeyError, imagecodecs.DelayedImportError) as error:
        codec = getattr(page.compression, "name", page.compression)
        remedy = bio_formats_remedy(file.path)
        raise UnreadPixelsError(
            f"{file.path} is a TIFF with the compression {codec}, which is not read. {remedy}"
        ) from error
    space = getattr(page.photometric, "name", page.photometric)
    subsampled = page.is_subsampled and page.compression not in (*JPEGS, *JPEG_2000)
    if space not in READ_COLOURS or subsampled or (space == "CIELAB" and page.bitspersample != 8):
        raise UnreadPixelsError(f"{file.path} is a TIFF with a kind of {space} pixels that is not read. {file.remedy}")
