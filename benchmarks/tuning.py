"""Times products and convolutions with the default kernels and with autotuned ones, in turns."""

import os
import statistics
import time

import numpy as np

import rabbet

ROUNDS = 41


def product(left: tuple[int, ...], right: tuple[int, ...], element: str = "f32", terms: int = -1) -> str:
    batch = len(left) - 2
    axes = f"lhs_contracting_dims={{{terms % len(left)}}}, rhs_contracting_dims={{{batch}}}"
    axes += ", lhs_batch_dims={0}, rhs_batch_dims={0}" * batch
    return program(element, left, right, f"dot(x, y), {axes}")


def convolution(images: tuple[int, ...], kernel: tuple[int, ...]) -> str:
    window = f"window={{size={kernel[0]}x{kernel[1]}}}"
    result = [images[0], images[1] - kernel[0] + 1, images[2] - kernel[1] + 1, kernel[3]]
    return program("f32", images, kernel, f"f32{result} convolution(x, y), {window}, dim_labels=b01f_01io->b01f")


def program(element: str, left: tuple[int, ...], right: tuple[int, ...], root: str) -> str:
    x, y = (f"{element}{list(dims)}" for dims in (left, right))
    return f"ENTRY e {{ x = {x} parameter(0)  y = {y} parameter(1)  ROOT z = {root} }}"


PROGRAMS = {
    "square 768": product((768, 768), (768, 768)),
    "square 500, f64": product((500, 500), (500, 500), "f64"),
    "square 384, s32": product((384, 384), (384, 384), "s32"),
    "few rows": product((20, 1024), (1024, 1024)),
    "few terms": product((2000, 24), (24, 600)),
    "transposed": product((1000, 300), (1000, 200), terms=0),
    "batched": product((64, 100, 48), (64, 48, 100)),
    "convolution 3x3": convolution((8, 34, 34, 32), (3, 3, 32, 64)),
    "convolution 5x5": convolution((8, 68, 68, 3), (5, 5, 3, 24)),
}


def main() -> None:
    os.environ.update(RABBET_BACKEND="cpu", RABBET_CACHE="off", RABBET_TIERS="0")
    rng = np.random.default_rng(0)
    print(f"{'ms':20}{'tuning':>8}{'default':>9}{'tuned':>8}{'gain':>8}")
    for name, text in PROGRAMS.items():
        default = rabbet.compile(text, autotune=False)
        start = time.perf_counter()
        tuned = rabbet.compile(text, autotune=True)
        tuning = time.perf_counter() - start
        arguments = [(4 * rng.standard_normal(x.shape)).astype(x.dtype) for x in default.parameters]
        if not np.array_equal(default(*arguments), tuned(*arguments)):
            raise SystemExit(f"tuning changed the result of {name}")
        times: tuple[list[float], ...] = ([], [])
        for _ in range(ROUNDS):
            for executable, taken in zip((default, tuned), times, strict=True):
                start = time.perf_counter()
                executable(*arguments)
                taken.append(time.perf_counter() - start)
        before, after = (1e3 * statistics.median(taken) for taken in times)
        print(f"{name:20}{1e3 * tuning:8.0f}{before:9.2f}{after:8.2f}{before / after:7.2f}x", flush=True)


if __name__ == "__main__":
    main()
