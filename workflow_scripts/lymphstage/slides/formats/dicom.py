"""The images of a DICOM series: its files' frames, put in their places and in their true colours."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from pydicom import Dataset, uid

from lymphstage.project.dicom_files import PICTURES
from lymphstage.project.slide_files import parts_of
from lymphstage.slides.conversions import bio_formats_remedy
from lymphstage.slides.files import SlideFile
from lymphstage.slides.formats import colours
from lymphstage.slides.formats.dicom_frames import DECODERS, Instance
from lymphstage.slides.formats.sampled_levels import SampledLevel
from lymphstage.slides.levels import Level, Shape, grid_of
from lymphstage.slides.scan import MAX_CROPPING, Spacing
from lymphstage.slides.scenes import MAX_PADDING_PX, FileImage

UM_PER_MM = 1000
MAX_TILES = 20_000_000
ROW, COLUMN = "RowPositionInTotalImagePixelMatrix", "ColumnPositionInTotalImagePixelMatrix"
HEIGHT = "ZOffsetInSlideCoordinateSystem"


class DicomLevel(SampledLevel):
    """`frames` has the number of each tile's frame, counted through all of the files, or -1."""

    def __init__(self, file: SlideFile, parts: Sequence[Instance], frames: np.ndarray) -> None:
        header = parts[0].header
        sizes = np.concatenate([*(part.sizes for part in parts), [0]])
        super().__init__(file, _shape(header), (header.Rows, header.Columns), sizes[frames])
        self._parts, self._frames = parts, frames
        self._firsts = np.cumsum([0, *(part.frames for part in parts)])
        self.is_jpeg = all(part.syntax == uid.JPEGBaseline8Bit for part in parts)
        self.slow_to_decode = parts[0].syntax in DECODERS
        self.is_jpeg_2000 = all(part.syntax in uid.JPEG2000TransferSyntaxes for part in parts)
        if header.SamplesPerPixel != 3:
            raise colours.not_colour(file, header.SamplesPerPixel, colours.is_bright_field(self.samples))

    def decode(self, row: int, column: int) -> np.ndarray:
        if self.is_jpeg:
            part, frame = self._frame_at(row, column)
            return part.decode(frame, self._is_ycbcr)
        return super().decode(row, column)

    def as_rgb(self, stored: np.ndarray) -> np.ndarray:
        pixels = colours.as_bytes(stored, self._white)
        return colours.from_ycbcr(pixels) if self._is_ycbcr else pixels

    def stored(self, row: int, column: int, factor: int = 1) -> np.ndarray:
        part, frame = self._frame_at(row, column)
        (height, width), (bottom, right) = self.tile, self.shape
        return part.decode(frame, factor=factor)[: bottom - row * height, : right - column * width]

    def _frame_at(self, row: int, column: int) -> tuple[Instance, int]:
        frame = self._frames[row, column]
        part = np.searchsorted(self._firsts, frame, "right") - 1
        return self._parts[part], frame - self._firsts[part]

    @cached_property
    def _white(self) -> float:
        return colours.white_of(self.samples)

    @cached_property
    def _is_ycbcr(self) -> bool:
        # The JPEG 2000 decoder undoes the transforms that YBR_ICT and YBR_RCT stand for, if the stream has them.
        first = self._parts[0]
        labelled = first.header.PhotometricInterpretation.startswith(("YBR_FULL", "YBR_PARTIAL")) or first.is_jfif
        return colours.is_ycbcr(colours.as_bytes(self.samples, self._white), labelled)


def dicom_images(file: SlideFile) -> list[FileImage]:
    images = [image for parts in _concatenations(file) for image in _planes(file, parts)]
    return [replace(image, reduced=_is_level(image, images)) for image in images]


def _concatenations(file: SlideFile) -> Iterator[list[Instance]]:
    """Yield the files of each image. A large one can be split over several."""
    by_image: dict[str, dict[str, Instance]] = defaultdict(dict)
    for path in parts_of(file.path):
        with file.blamed("has a damaged file"):
            instance = Instance(file, path)
            header = instance.header
            if not header.get("SeriesInstanceUID") or (_is_slide(header) and "Rows" not in header):
                raise file.truncated("one of its files ends within its header")
            if "TotalPixelMatrixRows" in header and not PICTURES.intersection(header.get("ImageType", ())):
                by_image[header.get("ConcatenationUID") or header.SOPInstanceUID][header.SOPInstanceUID] = instance
    if not by_image:
        raise file.fault("is DICOM, but holds no whole-slide scan. Export the whole series")
    for instances in by_image.values():
        parts = sorted(instances.values(), key=lambda part: part.header.get("InConcatenationNumber", 1))
        numbers = [part.header.get("InConcatenationNumber", 1) for part in parts]
        if numbers != list(range(1, (parts[0].header.get("InConcatenationTotalNumber") or len(parts)) + 1)):
            raise file.fault("is incomplete: one of its files is missing. Export the whole series")
        yield parts


def _is_slide(header: Dataset) -> bool:
    return header.get("SOPClassUID") == uid.VLWholeSlideMicroscopyImageStorage


def _planes(file: SlideFile, parts: Sequence[Instance]) -> Iterator[FileImage]:
    header = parts[0].header
    shape, grid = _shape(header), grid_of(_shape(header), (header.Rows, header.Columns))
    if math.prod(grid) > MAX_TILES:
        raise file.fault(f"has {math.prod(grid):,} tiles in a level, and the limit is {MAX_TILES:,}")
    origin, light = _first(header, "TotalPixelMatrixOriginSequence"), _first(header, "OpticalPathSequence")
    place = origin.get("XOffsetInSlideCoordinateSystem"), origin.get("YOffsetInSlideCoordinateSystem")
    is_full = header.get("DimensionOrganizationType") == "TILED_FULL" or not parts[0].groups.integers(ROW)
    spacing_um = _spacing(parts[0])
    for frames in _in_order(file, parts, grid) if is_full else _by_position(file, parts, grid):
        yield FileImage(
            shape,
            partial(_levels, file, parts, frames),
            spacing_um,
            icc_profile=light.get("ICCProfile") or header.get("ICCProfile"),
            reduced="RESAMPLED" in header.get("ImageType", ()),
            stack=(shape, *place),
        )


def _levels(file: SlideFile, parts: Sequence[Instance], frames: np.ndarray) -> list[Level]:
    return [DicomLevel(file, parts, frames)]


def _in_order(file: SlideFile, parts: Sequence[Instance], grid: Shape) -> list[np.ndarray]:
    count, tiles = sum(len(part.sizes) for part in parts), math.prod(grid)
    if count % tiles or count < tiles * (parts[0].header.get("TotalPixelMatrixFocalPlanes") or 1):
        raise file.fault(f"is incomplete: a level has {count:,} frames for {tiles:,} tiles in each plane")
    return list(np.arange(count).reshape(-1, *grid))


def _by_position(file: SlideFile, parts: Sequence[Instance], grid: Shape) -> list[np.ndarray]:
    """Frames that lie at one place are in different planes, which follow each other by their height."""
    header = parts[0].header
    rows, columns = ([each for part in parts for each in part.groups.integers(axis)] for axis in (ROW, COLUMN))
    if not len(rows) == len(columns) == sum(part.frames for part in parts):
        raise file.fault("is damaged: a level does not place each of its frames")
    heights = [each for part in parts for each in part.groups.decimals(HEIGHT)]
    by_tile: dict[tuple[int, int], list[tuple[list[float], int]]] = defaultdict(list)
    tile_height, tile_width = header.Rows, header.Columns
    for frame, (y, x) in enumerate(zip(rows, columns, strict=True)):
        # Positions count from 1, and in some files from 0.
        (row, down), (column, across) = divmod(y, tile_height), divmod(x, tile_width)
        if max(down, across) > 1 or min(row, column) < 0:
            raise file.fault(
                f"is DICOM whose frames lie on no grid, which is not read. {bio_formats_remedy(parts[0].path)}"
            )
        if row < grid[0] and column < grid[1]:
            by_tile[row, column].append((heights[frame] if len(heights) == len(rows) else [], frame))
    planes = np.full((max(map(len, by_tile.values())), *grid), -1)
    for tile, frames in by_tile.items():
        for plane, (_, frame) in zip(planes, sorted(frames), strict=False):
            plane[tile] = frame
    return list(planes)


def _is_level(image: FileImage, images: Sequence[FileImage]) -> bool:
    """A level is coarser than another image, and is said to be resampled or covers as much of the glass."""
    for other in images:
        scale = image.spacing_um[0] / other.spacing_um[0] if image.spacing_um and other.spacing_um else 1
        gaps = np.abs(np.divide(other.shape, scale) - image.shape)
        as_large = (gaps <= np.minimum(MAX_PADDING_PX, 0.1 * np.array(image.shape) + 1)).all()
        if scale > MAX_CROPPING and (image.reduced or as_large):
            return True
    return False


def _shape(header: Dataset) -> Shape:
    return header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns


def _spacing(instance: Instance) -> Spacing | None:
    """The size of the imaged volume comes last, since some converters give every slide the same."""
    header = instance.header
    shared = _first(_first(header, "SharedFunctionalGroupsSequence"), "PixelMeasuresSequence")
    stated = [shared.get("PixelSpacing"), *instance.groups.decimals("PixelSpacing")[:1], header.get("PixelSpacing")]
    volume_mm = header.get("ImagedVolumeHeight") or 0, header.get("ImagedVolumeWidth") or 0
    spacing_mm = next(filter(None, stated), np.divide(volume_mm, _shape(header)))
    y, x = (float(each) * UM_PER_MM for each in spacing_mm)
    return (x, y) if x > 0 and y > 0 else None


def _first(header: Dataset, sequence: str) -> Dataset:
    return (header.get(sequence) or [Dataset()])[0]
