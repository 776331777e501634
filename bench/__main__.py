"""Time sparsegs beside its peers, and write the results as JSON and into docs/benchmarks.md."""

import argparse
import fnmatch
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from . import table
from .cases import all_cases
from .runner import Runner
from .spec import Case, Figures
from .tools import Tools, variants

ROOT = Path(__file__).parents[1]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help="names or patterns, such as 'grm/*'; default: all")
    add("--skip", action="append", default=[], metavar="CASE", help="leave these out")
    add("--list", action="store_true", help="show the cases and their expected durations")
    add("--show", action="store_true", help="print the recorded rows, with their targets")
    add("--quick", action="store_true", help="tiny problems, to see that it works; writes nothing")
    add("--no-write", action="store_true", help="only print the rows")
    for name, default, meaning in [
        ("data", "../shared/data", "the folder of real data"),
        ("native", "build/bench/bench/native", "the folder of the C++ programs"),
        ("rscript", "Rscript", "the R that has snnR, BGLR, hibayes, sommer and the other peers"),
        ("slemm", "slemm", "the SLEMM program"),
        ("adelie", sys.executable, "the Python that has adelie"),
    ]:
        variable = f"SPARSEGS_BENCH_{name.upper()}"
        add(f"--{name}", default=os.environ.get(variable, default), help=f"{meaning} (${variable})")
    return parser.parse_args()


def select(cases: list[Case], names: list[str], skipped: list[str]) -> list[Case]:
    def matching(patterns: list[str]) -> set[str]:
        found = {name: fnmatch.filter((case.name for case in cases), name) for name in patterns}
        if unknown := [name for name in found if not found[name]]:
            sys.exit(f"no case is named {unknown[0]}; see --list")
        return set().union(*found.values())

    chosen = matching(names or ["*"]) - matching(skipped)
    return [case for case in cases if case.name in chosen]


def show(cases: list[Case]) -> None:
    """Each case's seconds on its own, and what it adds to the cases above, whose runs it shares."""
    seen: dict[str, float] = {}
    print(f"{'case':32} alone   adds")
    for case in cases:
        own = {repr(run): run.expected for run in case.runs()}
        before, seen = sum(seen.values()), own | seen
        added = sum(seen.values()) - before
        print(f"{case.name:32}{sum(own.values()):4.0f} s {added:4.0f} s  {case.title}")
    print(f"about {sum(seen.values()) / 60:.0f} minutes")


def machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = named[1] if named else os.uname().machine
    return f"{cpu} ({len(os.sched_getaffinity(0))} cores, {variants()[-1]} kernels)"


def record(name: str, row: Figures, versions: dict[str, str], order: list[str]) -> None:
    """Replace one row in the JSON file, and rewrite the page's table from it."""
    path = ROOT / "bench/results.json"
    old = json.loads(path.read_text()) if path.exists() else {}
    if old.get("machine") != machine():  # one table never mixes machines
        old = {"versions": {}, "cases": {}}
    rows = old["cases"] | {name: row}
    results = {
        "machine": machine(),
        "versions": dict(sorted((old["versions"] | versions).items())),
        "cases": {name: rows[name] for name in order if name in rows},
    }
    path.write_text(json.dumps(results, indent=1) + "\n")
    table.fill(ROOT / "docs/benchmarks.md", "results", table.markdown(results))


def main() -> int:
    args, cases = parse(), all_cases()
    chosen = select(cases, args.names, args.skip)
    if args.list:
        show(chosen)
        return 0
    if args.show:
        rows = json.loads((ROOT / "bench/results.json").read_text())["cases"]
        print(*(table.line(c.name, rows[c.name]) for c in chosen if c.name in rows), sep="\n")
        return 0
    peers = args.rscript, args.adelie, args.slemm
    tools = Tools(Path(args.data).absolute(), Path(args.native), *peers)
    failed = []
    with tempfile.TemporaryDirectory(prefix="sparsegs-bench-") as folder:
        runner = Runner(tools, Path(folder), args.quick)
        for case in chosen:
            start = time.perf_counter()
            row = table.evaluate(case, runner.measure)
            shown = (table.status if args.quick else table.line)(case.name, row)
            print(f"{time.perf_counter() - start:5.1f} s {shown}", flush=True)
            if causes := table.causes(row, "failed"):
                print(*causes, sep="\n", file=sys.stderr)
                failed.append(case.name)
            elif "seconds" in row and not (args.quick or args.no_write):
                record(case.name, row, runner.versions, [case.name for case in cases])
    if failed:
        print("failed:", *failed, file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
