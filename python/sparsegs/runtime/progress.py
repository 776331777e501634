"""One line on stderr that says what a long job is doing, and for how long it has run.

A job runs inside `shown`. Code at any depth below it names its work with `stage` or `counted`,
which cost next to nothing where no line is shown.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from .parameters import flag

T = TypeVar("T")

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN_UPDATES = 0.25

# The names of the stages under way, from the outermost; None outside any job.
_stages: ContextVar[list[str] | None] = ContextVar("stages", default=None)


@contextmanager
def shown(title: str, verbose: bool | str = "auto") -> Iterator[None]:
    """Runs a job. Within another job, that one's line and choice hold.

    With "auto" the line appears on a terminal or in a notebook, after two seconds.
    """
    asked = flag(verbose, "verbose", automatic=True)
    if _stages.get() is not None:
        yield
        return
    stages: list[str] = []
    token, done, painter = _stages.set(stages), threading.Event(), None
    try:
        if _is_watched() if asked is None else asked:
            delay = 0.0 if asked else _QUIET_SECONDS
            painter = threading.Thread(
                target=_paint, args=(title, stages, delay, done), daemon=True
            )
            painter.start()
        yield
    finally:
        _stages.reset(token)
        done.set()
        if painter is not None:
            painter.join()


@contextmanager
def stage(name: str) -> Iterator[Callable[[str], None]]:
    """Names the work of the block, and gives a function that says how far it has come."""
    stages = _stages.get()
    if stages is None:
        stages = []
    depth = len(stages)
    stages[depth:] = [name]

    def reached(detail: str) -> None:
        stages[depth:] = [f"{name} {detail}"]

    try:
        yield reached
    finally:
        del stages[depth:]


def counted(items: Iterable[T], name: str) -> Iterator[T]:
    """Yields the items, while the line shows the `name` and the number of the current one."""
    with stage(name) as reached:
        for number, item in enumerate(items, 1):
            reached(f"{number:,}")
            yield item


def _is_watched() -> bool:
    """Whether a person sees stderr. Worker processes would write over each other's lines."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if sys.stderr is None or not (in_notebook or sys.stderr.isatty()):
        return False
    import multiprocessing

    return multiprocessing.parent_process() is None


def _paint(title: str, stages: list[str], delay: float, done: threading.Event) -> None:
    """Has a thread of its own, so that the clock also runs through one long call of the core."""
    start = time.monotonic()
    if delay and done.wait(delay):
        return
    from tqdm import tqdm

    def text() -> str:
        elapsed = tqdm.format_interval(time.monotonic() - start)
        return ", ".join([f"{title} [{elapsed}]", *stages])

    with tqdm(desc=text(), bar_format="{desc}", leave=False) as line:
        while not done.wait(_SECONDS_BETWEEN_UPDATES):
            line.set_description_str(text())
