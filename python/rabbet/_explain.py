"""Where a JAX function's time goes, as a page of HTML. src/cli/explain.cc writes it."""

import ctypes
import functools
import html
import linecache
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rabbet import _library

_SECONDS_OF_RUNS = 0.2


class Explanation:
    """What `explain` gives. A notebook shows it in place.

    Attributes:
        html: The page, which needs no other file and runs no script.
    """

    __module__ = "rabbet"

    def __init__(self, page: str) -> None:
        self.html = page

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles from the notebook, and the base keeps its links within the frame.
        page = html.escape(self.html.replace("<style>", '<base href="about:srcdoc">\n<style>', 1))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Runs `function(*args, **kwargs)` for a fifth of a second, and shows its kernels, their lines and their speeds.

    A function with effects, such as `jax.debug.print`, runs only once. No argument is donated.

    Args:
        function: Whatever `jax.jit` takes, or has given.

    Raises:
        RuntimeError: JAX is not on Rabbet's CPU back end.
    """
    import jax

    if (kind := jax.devices()[0].device_kind) != "rabbet cpu":
        raise RuntimeError(f'explain needs a "rabbet cpu", but JAX is on a "{kind}": call rabbet.enable() first')
    jitted: Any = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)
    traced = jitted.trace(*args, **kwargs)
    donates = any(argument.donated for argument in jax.tree.leaves(traced.args_info))

    def copy(leaf: Any) -> Any:
        return jax.device_put(leaf, may_alias=False) if isinstance(leaf, jax.Array) else leaf

    def run_once() -> None:
        positional, named = jax.tree.map(copy, (args, kwargs)) if donates else (args, kwargs)
        jax.block_until_ready(jitted(*positional, **named))
        jax.effects_barrier()

    def run() -> None:
        run_once()  # This one compiles.
        end = time.perf_counter() + _SECONDS_OF_RUNS
        while not traced.jaxpr.effects and time.perf_counter() < end:
            run_once()

    return Explanation(_page_of(traced.lower().compiler_ir().operation.attributes["sym_name"].value, run))


def _page_of(program: str, run: Callable[[], None]) -> str:
    pages: list[bytes] = []
    failures: list[BaseException] = []

    def guarded_run() -> None:
        try:
            run()
        except BaseException as failure:  # ctypes would print it and carry on.
            failures.append(failure)

    callbacks = _library.CopyLine(_copy_line), _library.TakePage(pages.append)
    try:
        _library.load().rabbet_explain(program.encode(), _library.Run(guarded_run), *_peaks(), *callbacks)
    finally:
        if failures:
            raise failures[0] from None
    return pages[0].decode()


def _copy_line(file: bytes, line: int, to: int, room: int) -> int:
    """Gives the library a line of source. It asks Python's cache of lines, which also has a notebook's cells."""
    text = linecache.getline(os.fsdecode(file), line).strip().encode()[:room].decode(errors="ignore").encode()
    ctypes.memmove(to, text, len(text))
    return len(text)


@functools.cache
def _peaks() -> tuple[float, float]:
    """The most flops and bytes a second that Rabbet gets from this machine."""
    import jax
    import jax.numpy as jnp

    def best_seconds(function: Any, x: Any) -> float:
        times = []
        for _ in range(4):
            start = time.perf_counter()
            x = function(x).block_until_ready()
            times.append(time.perf_counter() - start)
        return min(times)

    rows, elements = 2048, 2**26
    product = best_seconds(jax.jit(lambda x: x @ x), jnp.full((rows, rows), 1 / rows, jnp.float32))
    stream = best_seconds(jax.jit(jnp.negative, donate_argnums=0), jnp.ones(elements, jnp.float32))
    return 2 * rows**3 / product, 2 * 4 * elements / stream
