"""The frames of one DICOM file. pydicom finds them, and imagecodecs decodes them."""

import struct
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import encaps, uid
from pydicom.filereader import read_partial

from lymphstage.slides.conversions import bio_formats_remedy
from lymphstage.slides.files import BoundedReader, SlideFile
from lymphstage.slides.formats import colours
from lymphstage.slides.formats.dicom_groups import PER_FRAME_GROUPS, FrameGroups
from lymphstage.slides.formats.sampled_levels import decode_wavelets

ITEM_HEADER_BYTES = 8
LACKS_FRAMES = "one of its files lacks some of its frames"
JPEG_XL = ("1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.111", "1.2.840.10008.1.2.4.112")
PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
DECODERS: dict[str, Callable[[bytes], np.ndarray]] = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), imagecodecs.jpeg_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
    **dict.fromkeys(JPEG_XL, imagecodecs.jpegxl_decode),
}


class Instance:
    def __init__(self, file: SlideFile, path: Path) -> None:
        self.file, self.path = file, path
        with BoundedReader(path) as opened:
            self.header = read_partial(opened, lambda tag, *_: tag >= PER_FRAME_GROUPS, force=True)
            self.syntax = self.header.file_meta.TransferSyntaxUID
            self.groups = FrameGroups(opened, self.syntax == uid.ImplicitVRLittleEndian)
        self.frames = int(self.header.get("NumberOfFrames") or 1)

    @cached_property
    def edges(self) -> np.ndarray:
        """Where each frame starts in the file, and where the last one ends."""
        plain = self.syntax in PLAIN
        is_known = plain or self.syntax in (*DECODERS, uid.JPEGBaseline8Bit, uid.RLELossless)
        if not is_known:
            remedy = bio_formats_remedy(self.path)
            raise self.file.fault(f"is DICOM in a kind of {self.syntax.name} that is not read. {remedy}")
        if not self.groups.pixels_at:
            raise self.file.truncated("one of its files has no pixels")
        with self.path.open("rb") as opened:
            opened.seek(self.groups.pixels_at)
            edges = opened.tell() + self._frame_bytes * np.arange(self.frames + 1) if plain else self._items(opened)
        if len(edges) <= self.frames or edges[-1] > self.path.stat().st_size:
            raise self.file.truncated(LACKS_FRAMES)
        if len(edges) > self.frames + 1:
            raise self.file.fault("is damaged: one of its files has more frames than it states")
        self._read = self.file.bytes_of(self.path)
        return edges

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.edges) - (0 if self.syntax in PLAIN else ITEM_HEADER_BYTES)

    @property
    def is_jfif(self) -> bool:
        """Whether its frames are JPEG streams that say that they hold YCbCr."""
        start = int(self.edges[0]) + ITEM_HEADER_BYTES
        return self.syntax == uid.JPEGBaseline8Bit and self._read(start, 10).endswith(b"JFIF")

    @cached_property
    def _shares_chroma(self) -> bool:
        """Whether each pair of pixels is stored as Y, Y, Cb and Cr. A tool that unpacks JPEG may leave that label."""
        is_labelled = self.syntax in PLAIN and self.header.PhotometricInterpretation == "YBR_FULL_422"
        return is_labelled and self.groups.pixel_bytes < 3 * self._plane_bytes * self.frames

    @property
    def _plane_bytes(self) -> int:
        return self.header.Rows * self.header.Columns * self.header.BitsAllocated // 8

    @property
    def _frame_bytes(self) -> int:
        return self._plane_bytes * (2 if self._shares_chroma else self.header.SamplesPerPixel)

    def _items(self, opened: BinaryIO) -> np.ndarray:
        def read(offset: int, length: int) -> bytes:
            opened.seek(offset)
            return opened.read(length)

        try:
            encaps.parse_basic_offsets(opened)
            _, starts = encaps.parse_fragments(opened)
            end = starts[-1] + ITEM_HEADER_BYTES + struct.unpack("<I", read(starts[-1] + 4, 4))[0]
        except (IndexError, struct.error) as error:
            raise self.file.truncated(LACKS_FRAMES) from error
        if len(starts) > self.frames:
            # A frame can be in several items. Its first one begins as every stream of its codec does.
            mark = read(starts[0] + ITEM_HEADER_BYTES, 3)
            starts = [start for start in starts if read(start + ITEM_HEADER_BYTES, 3) == mark]
        return np.array([*starts, end])

    def decode(self, frame: int, ycbcr: bool = False, factor: int = 1) -> np.ndarray:
        """Return a frame's samples as they are stored. Only baseline JPEG can be converted, and only JPEGs reduced."""
        start, end = self.edges[frame : frame + 2].tolist()
        data, header = self._read(start, end - start), self.header
        if self.syntax not in PLAIN:
            data = b"".join(encaps.generate_fragments(data))
        shape = header.Rows, header.Columns, header.SamplesPerPixel
        if factor > 1:
            if self.syntax == uid.JPEGBaseline8Bit:
                return colours.decode_jpeg(data, ycbcr, min_height=shape[0] // factor, min_width=shape[1] // factor)
            return decode_wavelets(data, factor)
        if self.syntax == uid.JPEGBaseline8Bit:
            return colours.decode_jpeg(data, ycbcr)[..., : shape[2]].reshape(shape)
        if self.syntax in DECODERS:
            return DECODERS[self.syntax](data).reshape(shape)
        dtype, by_plane = f"<u{header.BitsAllocated // 8}", header.get("PlanarConfiguration")
        if self.syntax == uid.RLELossless:
            data, by_plane = bytes(imagecodecs.dicomrle_decode(data, dtype)), True
        samples = np.frombuffer(data, dtype)
        if self._shares_chroma:
            return samples.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]].reshape(shape)
        return np.dstack(list(samples.reshape(shape[2], *shape[:2]))) if by_plane else samples.reshape(shape)
