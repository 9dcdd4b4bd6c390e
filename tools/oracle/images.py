"""Compares the image iterators with MXNet's, on files that each side wrote.

Fixed settings are compared pixel by pixel, and random ones by each pixel's mean and deviation.
"""

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from declarations import same_default
from image_files import COPIES, with_orientation, write_files, write_records
from numpy.typing import NDArray

# The seed comes from R unless it is given. The others have no effect.
OWN_DEFAULTS = {"seed", "round_batch", "shuffle_chunk_size", "shuffle_chunk_seed", "device_id"}
OWN_DEFAULTS |= {"aug_seq", "ctx"}


@dataclass
class Case:
    iterator: str
    params: dict[str, Any]
    # In grey levels: OpenCV interpolates in fixed point.
    tolerance: float


def case(file: str, tolerance: float = 0, /, **params: object) -> Case:
    iterator = "ImageDetRecordIter" if "boxes" in file else "ImageRecordIter"
    usual = {"path_imgrec": f"{file}.rec", "data_shape": (3, 20, 24), "batch_size": 8}
    return Case(iterator, usual | params, tolerance)


def fixed_cases() -> Iterator[Case]:
    small = (3, 7, 8)
    for file in ("theirs", "ours-jpeg", "ours-grey", "ours-png", "ours-unchanged"):
        yield case(file, data_shape=small, batch_size=11)
        yield case(file, data_shape=(1, 7, 8), path_imgidx=f"{file}.idx")
    # MXNet drops the low byte, which this package keeps as a fraction of a grey level.
    yield case("16-bit", 1)
    yield case("theirs-rgba", data_shape=(4, 20, 24), label_width=3, mean_a=3, std_a=2)
    yield case("theirs", data_shape=small, path_imglist="all.lst")
    yield case("theirs", data_shape=small, mean_r=9, mean_b=2, std_g=3, scale=0.5, mirror=True)
    yield case("theirs", data_shape=small, dtype="uint8", mean_r=9, mirror=True)
    yield case("theirs", pad=8, fill_value=3)
    yield case("theirs", pad=8, mean_img="mean.nd", mirror=True, std_r=2)
    yield case("theirs", 2, data_shape=(3, 70, 50))
    yield case("theirs", 1, min_crop_size=9, max_crop_size=9)
    for method in (0, 1, 2, 3, 4, 9):
        for side in (13, 37, 90):
            yield case("theirs", 1, data_shape=small, resize=side, inter_method=method)
    for method in (1, 2, 4):
        # Either side may round a position to the next 32nd of a pixel, and these images are noise.
        yield case("theirs", 12, data_shape=small, rotate=37, inter_method=method)
    yield case("theirs", 1, data_shape=small, rotate=90, min_img_size=40, max_img_size=50)
    yield case("ramps", 1, min_random_scale=0.7, max_random_scale=0.7)
    yield case("ramps", 1, min_aspect_ratio=2, max_aspect_ratio=2, rotate=20)
    yield case("ours-boxes", 1, label_pad_width=20, label_pad_value=-2)
    yield case("theirs-boxes", 1, rand_mirror_prob=1, mean_g=5, std_b=2, scale=0.5)
    yield case("theirs-boxes", 1, mean_img="mean.nd")
    for mode in ("fit", "shrink"):
        yield case("theirs-boxes", 1, resize_mode=mode, mean_r=9)
    yield case("turned", data_shape=(3, 30, 30))


def random_cases() -> Iterator[Case]:
    def many(file: str, /, **params: object) -> Case:
        return case(file, 1, batch_size=COPIES, data_shape=(3, 16, 16), seed=1, **params)

    yield many("ramps", rand_crop=True, pad=4)
    yield many("ramps", rand_mirror=True)
    yield many("ramps", max_rotate_angle=40)
    yield many("ramps", max_shear_ratio=0.5)
    yield many("ramps", max_aspect_ratio=0.5)
    yield many("ramps", min_random_scale=0.5, max_random_scale=1.5)
    yield many("ramps", min_crop_size=10, max_crop_size=45, rand_crop=True)
    yield many("ramps", random_resized_crop=True, min_random_area=0.1, max_aspect_ratio=0.3)
    for name in ("brightness", "contrast", "saturation", "pca_noise", "max_random_contrast"):
        yield many("colours", **{name: 0.4})
    for name in ("random_h", "random_s", "random_l", "max_random_illumination"):
        yield many("colours", **{name: 25})
    for name, most in (("hue", 25), ("saturation", 40), ("illumination", 40), ("contrast", 0.4)):
        yield many("colours-boxes", **{f"max_random_{name}": most, f"random_{name}_prob": 0.7})
    yield many("ramps-boxes", rand_pad_prob=0.8, max_pad_scale=3, rand_mirror_prob=0.3)
    crop = {"rand_crop_prob": 0.9, "min_crop_scales": (0.3,)}
    yield many("ramps-boxes", **crop, min_crop_aspect_ratios=(0.5,), max_crop_aspect_ratios=(2,))
    yield many("ramps-boxes", **crop, crop_emit_mode="overlap", emit_overlap_thresh=0.7)
    for name in ("overlaps", "sample_coverages", "object_coverages"):
        yield many("ramps-boxes", **crop, **{f"min_crop_{name}": (0.4,)})


def difference(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    if ours.shape != theirs.shape:
        return np.inf
    if len(ours) < COPIES:
        return float(np.abs(ours - theirs).max())
    # Whatever exceeds five standard errors.
    chance = 5 * np.sqrt((ours.var(0) + theirs.var(0)) / COPIES)
    gaps = np.maximum(abs(ours.mean(0) - theirs.mean(0)), abs(ours.std(0) - theirs.std(0)))
    return max(float((gaps - chance).max()), 0)


def agrees(number: int, case: Case) -> bool:
    batch = getattr(mx.io, case.iterator)(**case.params, verbose=False, preprocess_threads=1).next()
    ours = mx.nd.load(f"{number}.batch")
    data = difference(ours["data"].asnumpy(), batch.data[0].asnumpy().astype(float))
    label = difference(ours["label"].asnumpy(), batch.label[0].asnumpy())
    if data <= case.tolerance + 1e-4 and label <= 1e-6:
        return True
    print(f"{case.iterator} {case.params}: data differs by {data:g}, labels by {label:g}")
    return False


def declared_types() -> Iterator[tuple[str, dict[str, str]]]:
    count, handles = ctypes.c_uint(), ctypes.POINTER(ctypes.c_void_p)()
    mx.base.check_call(mx.base._LIB.MXListDataIters(ctypes.byref(count), ctypes.byref(handles)))
    for handle in handles[: count.value]:
        name, doc, size = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint()
        names, types, docs = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
        results = map(ctypes.byref, (name, doc, size, names, types, docs))
        mx.base.check_call(mx.base._LIB.MXDataIterGetIterInfo(ctypes.c_void_p(handle), *results))
        declared = {names[i].decode(): types[i].decode() for i in range(size.value)}
        yield (name.value or b"").decode(), declared


def parameter_differences() -> Iterator[str]:
    theirs = dict(declared_types())
    for iterator, ours in json.loads(Path("defaults.json").read_text()).items():
        for name, declared in theirs[iterator].items():
            default = declared.partition("default=")[2].strip("[]")
            if name not in ours:
                yield f"{iterator} lacks {name}"
            elif default and name not in OWN_DEFAULTS and not same_default(ours[name], default):
                yield f"{iterator}: {name} is {ours[name]}, not {default}"


def write_turned_photos(script: Path) -> None:
    """Python has no JPEG encoder here, so the photo comes from a first run of the package."""
    Path("cases.json").write_text("[]")
    subprocess.run(["Rscript", script, "."], check=True)
    reader = mx.recordio.MXIndexedRecordIO("ours-jpeg.idx", "ours-jpeg.rec", "r")
    _, photo = mx.recordio.unpack(reader.read_idx(0))
    write_records("turned", [with_orientation(photo, i + 1) for i in range(8)], range(8))


def main(exchange: Path) -> int:
    script = Path(__file__).resolve().with_suffix(".R")
    (exchange / "images").mkdir()
    os.chdir(exchange / "images")
    write_files()
    write_turned_photos(script)
    cases = [*fixed_cases(), *random_cases()]
    Path("cases.json").write_text(json.dumps([asdict(case) for case in cases]))
    subprocess.run(["Rscript", script, "."], check=True)

    faults = list(parameter_differences())
    if Path("ours-boxes.rec").read_bytes() != Path("theirs-boxes.rec").read_bytes():
        faults.append("The same images and labels give different records")
    agreed = sum(agrees(i + 1, case) for i, case in enumerate(cases))
    print(*faults, f"images: {agreed} of {len(cases)} cases agree", sep="\n")
    return 0 if agreed == len(cases) and not faults else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
