"""``sparsegs qc``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import importing, say
from .genotypes import add_genotype_arguments, load_genotypes
from .options import positive
from .outputs import check_outputs

_RESULTS = {
    "individuals.csv": "checks of individuals",
    "markers.csv": "checks of markers",
    "duplicates.csv": "duplicates",
    "parentage.csv": "parentage checks",
    "qc.html": "page",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_genotype_arguments(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="FOLDER", help=f"for {', '.join(_RESULTS)}")
    add("--pedigree", metavar="FILE", help="id, sire and dam (default: those in a .fam or .psam)")
    add("--threads", type=positive, metavar="N", help="default: all allowed")


def run(args: Namespace) -> None:
    with importing():
        from ..data.quality import check_quality
        from ..io.output import write_table
        from ..io.pedigree import listed_parents, read_pedigree
        from ..io.results import is_result
        from ..plots.quality import write_quality_page

    pedigree = read_pedigree(args.pedigree, family_ids=args.family_ids) if args.pedigree else None
    geno = load_genotypes(args, relationships=False)
    parents = pedigree or listed_parents(args.genotypes, args.family_ids)
    folder = Path(args.out)
    folder.mkdir(parents=True, exist_ok=True)
    kinds = {folder / name: kind for name, kind in _RESULTS.items()}
    check_outputs(
        list(kinds.items()), [*args.genotypes, *filter(None, [args.pedigree])], args.force
    )

    quality = check_quality(geno, parents, n_jobs=args.threads)
    tables = quality.individuals, quality.markers, quality.duplicates, quality.parentage
    *paths, page = kinds
    for path, table in zip(paths, tables, strict=True):
        if table is not None:
            write_table(table, path)
        elif is_result(path, kinds[path]):  # an earlier run's would pass for this one's
            path.unlink()
    write_quality_page(quality, page)
    print("\n".join(quality.findings()))
    say(f"wrote the tables and the page {page}")
