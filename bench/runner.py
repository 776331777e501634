"""Measuring runs, each once and in a process of its own."""

import json
import multiprocessing
import os
import pkgutil
import resource
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from .spec import Figures, Problem, Run, Task
from .tools import Tools, find

_MEGABYTES = 1024 / 1e6  # in a unit of Linux's ru_maxrss


def _enough(times: list[float], quick: bool) -> bool:
    """Work is repeated for half a second, and three times unless that would start after 10 s."""
    return bool(times) and (quick or sum(times) >= (10 if len(times) < 3 else 0.5))


def best_time(work: Callable[[], Any], quick: bool) -> tuple[Any, float]:
    """`work`'s result and its best time. Short work is repeated."""
    times: list[float] = []
    while not _enough(times, quick):
        result = None  # so that two results are never held at once
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def timed(task: Task, work: Callable[[], Any]) -> tuple[Any, Figures]:
    """`work`'s result, its best time, and the process's peak memory."""
    result, seconds = best_time(work, task.quick)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, {"seconds": seconds, "megabytes": peak * _MEGABYTES}


class Runner:
    """Keeps problems and outputs under `folder`. With `quick`, every problem is tiny."""

    def __init__(self, tools: Tools, folder: Path, quick: bool) -> None:
        self.tools, self.folder, self.quick = tools, folder, quick
        self.versions: dict[str, str] = {}
        self._problems: dict[Problem, Path] = {}
        self._done: dict[str, tuple[Figures, Path]] = {}
        # Imports would take most of a quick run, so there the processes are forked after them.
        self._context = multiprocessing.get_context("forkserver" if quick else "spawn")
        multiprocessing.set_forkserver_preload(
            ["bench.accuracy", "bench.peers", "sparsegs.models.estimators"]
        )

    def measure(self, run: Run) -> Figures:
        """The run's figures; or only "missing", with what is; or only "failed", with the cause."""
        return self._outcome(run)[0]

    def _outcome(self, run: Run) -> tuple[Figures, Path]:
        run = _shrunk(run) if self.quick else run
        if repr(run) not in self._done:
            out = Path(tempfile.mkdtemp(dir=self.folder))
            try:
                figures = self._attempt(run, out)
            except Exception as error:
                figures = {"failed": f"{type(error).__name__}: {error}"}
            self._done[repr(run)] = figures, out
        return self._done[repr(run)]

    def _attempt(self, run: Run, out: Path) -> Figures:
        real = {"mice": ["data"], "jersey": ["data", "rdata"]}
        for need in (*run.needs, *real.get(run.problem.source if run.problem else "", [])):
            if (version := find(self.tools, need)) is None:
                return {"missing": need}
            if version:
                self.versions[need.removeprefix("R:")] = version
        figures, earlier = self._outcome(run.after) if run.after else ({}, out)
        if "missing" in figures or "failed" in figures:
            return figures
        problem = self._write(run.problem, run.file) if run.problem else out
        task = Task(problem, out, earlier, self.tools.data, self.quick)
        threads = str(run.threads)
        environment = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        environment["SPARSEGS_KERNELS"] = run.variant
        if isinstance(run.job, str):
            return self._call(run.job, environment, task, **run.options)

        names = self.tools.placeholders() | vars(task) | {"threads": threads}
        command = [word.format_map(names) for word in run.job]
        repeats = [_execute(command, environment, out)]
        while not _enough([figures["elapsed"] for figures in repeats], self.quick):
            repeats.append(_execute(command, environment, out))
        best = min(repeats, key=lambda figures: figures["seconds"])
        del best["elapsed"]
        return best | (self._call(run.check, environment, task) if run.check else {})

    def _write(self, problem: Problem, file: str) -> Path:
        if problem not in self._problems:
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            self._call("problems:write", {}, problem, folder, self.tools.data)
            self._problems[problem] = folder
        folder = self._problems[problem]
        if file and not (folder / file).exists():
            self._call("files:write", {}, folder / file)
        return folder

    def _call(self, job: str, environment: dict[str, str], *args: Any, **options: Any) -> Any:
        with ProcessPoolExecutor(1, self._context) as pool:
            return pool.submit(_in_child, job, environment, args, options).result()


def _shrunk(run: Run) -> Run:
    after = run.after and _shrunk(run.after)
    return replace(run, problem=run.problem and run.problem.shrunk(), after=after)


def _in_child(job: str, environment: dict[str, str], args: Any, options: dict[str, Any]) -> Any:
    os.environ.update(environment)
    function = pkgutil.resolve_name(f"bench.{job}")
    warnings.simplefilter("ignore")
    return function(*args, **options)


def _execute(command: list[str], environment: dict[str, str], out: Path) -> Figures:
    shutil.rmtree(out)  # a repeat must not resume the last one's work
    out.mkdir()
    with (out / "log").open("w") as log:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(f"exit status {child.returncode}: {(out / 'log').read_text()[-500:]}")
    figures = {"seconds": elapsed, "elapsed": elapsed, "megabytes": usage.ru_maxrss * _MEGABYTES}
    own = out / "figures.json"
    return figures | (json.loads(own.read_text()) if own.exists() else {})
