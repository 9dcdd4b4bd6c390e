"""Writes the images and the RecordIO files that images.py reads, in the current folder."""

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

BOXES = [2, 5, 1, 0.1, 0.2, 0.5, 0.6, 3, 0.6, 0.5, 0.9, 0.8]
COPIES = 2000
# RecordIO splits a record wherever it holds this number, which is also a float.
MARKER = struct.unpack("<f", struct.pack("<I", 0xCED7230A))[0]


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(pixels: NDArray[Any], depth: int = 8, palette: bytes = b"") -> bytes:
    height, width, channels = pixels.shape
    kind = 3 if palette else (0, 4, 2, 6)[channels - 1]
    rows = b"".join(b"\0" + row.tobytes() for row in pixels.astype(f">u{depth // 8}"))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0))
        + (chunk(b"PLTE", palette) if palette else b"")
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def with_orientation(jpeg: bytes, orientation: int) -> bytes:
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


def write_records(name: str, images: Sequence[bytes], labels: Sequence[Any]) -> None:
    writer = mx.recordio.MXIndexedRecordIO(f"{name}.idx", f"{name}.rec", "w")
    for i, (image, label) in enumerate(zip(images, labels, strict=True)):
        writer.write_idx(i, mx.recordio.pack((0, label, i, 0), image))
    writer.close()


def write_files() -> None:
    random = np.random.RandomState(1)
    shapes = [(30, 41, 3), (57, 33, 3), (40, 40, 1), (31, 64, 4), (35, 36, 2), (9, 11, 3)]
    images = [png(random.randint(0, 256, shape)) for shape in shapes]
    images.append(png(random.randint(0, 256, (32, 45, 3))))
    images.append(png(random.randint(0, 16, (38, 30, 1)), palette=random.bytes(48)))
    boxes = [BOXES[: 7 + i % 2 * 5] for i in range(len(images))]
    with open("all.lst", "w") as plain, open("boxes.lst", "w") as boxed:
        for i, image in enumerate(images):
            Path(f"{i}.png").write_bytes(image)
            print(i, MARKER if i == 0 else i / 2, f"{i}.png", sep="\t", file=plain)
            print(i, *boxes[i], f"{i}.png", sep="\t", file=boxed)
    write_records("theirs", images, range(len(images)))
    write_records("theirs-rgba", [images[3]] * 8, [[1, MARKER, 3]] * 8)
    write_records("theirs-boxes", images, boxes)
    mx.nd.save("mean.nd", {"mean_img": mx.nd.array(random.rand(3, 20, 24) * 255)})
    write_records("16-bit", [png(random.randint(0, 65536, (32, 45, 3)), depth=16)] * 8, range(8))

    y, x = np.mgrid[:50, :64]
    ramps = png(np.stack([4 * x, 4 * y, 0 * x + 100], -1))
    # Red and blue are equal, since MXNet swaps their weights in a pixel's grey.
    colours = png(np.stack([40 + 3 * x, 20 + 4 * y, 40 + 3 * x], -1))
    write_records("ramps", [ramps] * COPIES, [0] * COPIES)
    write_records("colours", [colours] * COPIES, [0] * COPIES)
    write_records("ramps-boxes", [ramps] * COPIES, [BOXES] * COPIES)
    write_records("colours-boxes", [colours] * COPIES, [BOXES] * COPIES)
