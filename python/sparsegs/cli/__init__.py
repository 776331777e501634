"""The command line. Each command is a module with `add_arguments(parser)` and `run(args)`.

Only the chosen command is imported, and it imports NumPy and the models inside `run`.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from .. import __version__

COMMANDS = {
    "demo": "simulate, fit, validate and report; needs no files",
    "fit": "fit a model to genotypes and phenotypes",
    "predict": "predict and rank candidates with a fitted model",
    "crosses": "rank pairs of parents by their hybrid and their progeny",
    "cv": "cross-validate a model beside GBLUP, and write a report",
    "qc": "check genotypes: call rates, duplicates, frequencies, structure and parentage",
    "convert": "write genotypes of any format as a PLINK .bed file set",
    "inspect": "summarise a genotype, relationship or model file",
    "grm": "write a genomic relationship matrix in GCTA's binary format",
    "simulate": "write simulated genotypes and phenotypes",
}


def listed_names(text: str) -> list[str]:
    """The names between the commas of an argument."""
    return [name.strip() for name in text.split(",")]


LIST: dict[str, Any] = {"type": listed_names, "action": "extend", "default": []}
"""The keywords of an option that takes names, with commas or by being repeated."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee '{self.prog} --help'.\n")


def say(message: object) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def importing() -> Iterator[None]:
    """A block that loads large libraries, whose objects the collector need never visit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. SPARSEGS_DEBUG=1 shows tracebacks."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    # Idle OpenBLAS threads would spin for 2^28 cycles, on the cores that the C++ core needs next.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"note: {message}")
            dispatch(words)
    except KeyboardInterrupt:
        say(f"sparsegs {words[0]}: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("SPARSEGS_DEBUG"):
            raise
        named = (
            isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        )
        say(f"sparsegs {words[0]}: error: {named or str(error) or 'out of memory'}")
        return 1
    return 0


def dispatch(argv: list[str]) -> None:
    """Parse a command line and run it."""
    parser = _Parser(
        prog="sparsegs",
        description="Genomic prediction with L1-sparse neural networks.",
        epilog="New here? Run 'sparsegs demo'. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"sparsegs {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{name}: {purpose}.")
        if argv[:1] == [name]:
            importlib.import_module(f".{name}", __name__).add_arguments(command)
            if name != "inspect":  # which alone writes nothing
                meaning = "replace files that are not earlier results of the same kind"
                command.add_argument("--force", action="store_true", help=meaning)
    if argv[0] in COMMANDS:  # files may stand between the options, even where they are optional
        args = commands.choices[argv[0]].parse_intermixed_args(argv[1:])
        args.command = argv[0]
    else:
        args = parser.parse_args(argv)
    importlib.import_module(f".{args.command}", __name__).run(args)
