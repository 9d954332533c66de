"""The full-size slide in other forms. Each is given a folder, the small slide and a number of pieces."""

import functools
from itertools import chain, product

import imagecodecs
import numpy as np
import tifffile
from pydicom import uid

from czi_forms import Stored, jpeg_xr, write_blocks
from dicom_forms import dicom_level, jpeg_2000, placed, save_series
from full_size import LEVELS, MPP, SHAPE, TILE, jpeg, places_of, texture_of, tiles_of, write_full_size

SHAPES = [tuple(side >> level for side in SHAPE) for level in range(LEVELS)]


def plain(folder, source, pieces):
    write_full_size(folder / "s.tif", source, pieces)
    return folder / "s.tif"


def ome(folder, source, pieces, encoders=(jpeg,), scenes=1, dtype="u1", **options):
    """There is an encoder for each plane. Scenes share the width, and the last has the tissue."""
    texture, planes = texture_of(source), len(encoders)
    layout = {"dtype": dtype, "tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"} | options
    stated = {"PhysicalSizeX": MPP, "PhysicalSizeY": MPP, "axes": "CYX" if planes > 1 else "YXS"}
    with tifffile.TiffWriter(folder / "s.ome.tif", bigtiff=True) as tiff:
        for scene, (level, (height, width)) in product(range(1, scenes + 1), enumerate(SHAPES)):
            shape, places = (height, width // scenes), places_of(pieces if scene == scenes else 0)
            tiles = chain.from_iterable(tiles_of(texture, level, shape, places, encode) for encode in encoders)
            kind = {"subfiletype": 1} if level else {"subifds": LEVELS - 1, "metadata": stated}
            tiff.write(tiles, shape=(planes, *shape) if planes > 1 else (*shape, 3), **layout, **kind)
    return folder / "s.ome.tif"


def without_levels(folder, source, pieces, encode, **options):
    """Smaller levels that are spoilt are left aside, so such a slide is read as this one is."""
    tiles = tiles_of(texture_of(source), 0, SHAPE, places_of(pieces), encode)
    layout = {"shape": (*SHAPE, 3), "dtype": "u1", "tile": (TILE, TILE), "photometric": "rgb"} | options
    tifffile.imwrite(folder / "s.ome.tif", tiles, metadata={"PhysicalSizeX": MPP, "PhysicalSizeY": MPP}, **layout)
    return folder / "s.ome.tif"


def stored_tiles(texture, level, pieces, encode):
    """Return the bytes of each stored tile, by its row and column."""
    tiles = tiles_of(texture, level, SHAPES[level], places_of(pieces), encode)
    return {place: tile for place, tile in zip(places_on(level), tiles, strict=True) if tile}


def places_on(level):
    return np.ndindex(*(-(-side // TILE) for side in SHAPES[level]))


def dicom(folder, source, pieces, with_glass, with_places):
    texture, series = texture_of(source), uid.generate_uid()

    def image(level):
        tiles = stored_tiles(texture, level, pieces, jpeg)
        if with_glass:
            tiles = dict.fromkeys(places_on(level), tiles[0, 0]) | tiles
        stated = {"Rows": TILE, "Columns": TILE} | (placed(list(tiles), TILE) if with_places else {})
        return dicom_level(SHAPES[level], list(tiles.values()), MPP * 2**level, series, **stated)

    return save_series(folder / "s", map(image, range(LEVELS)))


def czi(folder, source, pieces):
    texture = texture_of(source)
    blocks = (
        Stored(0, (column * TILE << level, row * TILE << level), 2**level, (TILE, TILE), data)
        for level in range(LEVELS)
        for (row, column), data in stored_tiles(texture, level, pieces, jpeg_xr).items()
    )
    return write_blocks(folder / "s.czi", blocks, MPP)


def lzw_of(colour):
    return lambda tile: imagecodecs.lzw_encode(tile[..., colour].tobytes())


def deflated_16_bits(tile):
    return imagecodecs.zlib_encode((tile * np.uint16(257)).tobytes())


FORMS = {
    "OME-TIFF, JPEG": functools.partial(ome, photometric="ycbcr"),
    "OME-TIFF, two scenes": functools.partial(ome, photometric="ycbcr", scenes=2),
    "OME-TIFF, JPEG 2000": functools.partial(ome, encoders=[functools.partial(jpeg_2000, mct=True)], compression=33005),
    "OME-TIFF, JPEG 2000, no levels": functools.partial(
        without_levels, encode=functools.partial(jpeg_2000, mct=True), compression=33005
    ),
    "OME-TIFF, JPEG, no levels": functools.partial(
        without_levels, encode=jpeg, compression="jpeg", photometric="ycbcr"
    ),
    "OME-TIFF, three grey planes, LZW": functools.partial(
        ome, encoders=list(map(lzw_of, range(3))), compression="lzw", photometric="minisblack"
    ),
    "OME-TIFF, 16 bits, deflate": functools.partial(ome, encoders=[deflated_16_bits], compression="zlib", dtype="u2"),
    "DICOM, all frames in order": functools.partial(dicom, with_glass=True, with_places=False),
    "DICOM, all frames placed": functools.partial(dicom, with_glass=True, with_places=True),
    "CZI, JPEG XR with levels": czi,
}
