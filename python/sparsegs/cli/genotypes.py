"""The arguments that name genotype files, and their loading."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from . import LIST, say

if TYPE_CHECKING:
    from ..data.genotypes import Genotypes
    from ..data.markers import MarkerMap


def add_genotype_arguments(
    parser: ArgumentParser, filters: bool = True, optional: bool = False, others: str = ""
) -> None:
    """Adds the genotype files and their options. `others` says what may stand in for them."""
    parser.add_argument(
        "genotypes",
        nargs="*" if optional else "+",
        metavar="GENOTYPES",
        help="PLINK's files, VCF, BCF, HapMap, a laboratory's report or any table of calls; "
        "several make one data set" + (f". Or {others}" if others else ""),
    )
    add = parser.add_argument_group("genotype options").add_argument
    if filters:
        add("--min-maf", type=float, default=0, metavar="F", help="drop rarer markers")
        add("--min-call-rate", type=float, default=0, metavar="F", help="drop less called markers")
    add("--ploidy", type=int, metavar="K", help="the largest count in a table (default: 2)")
    add("--vcf-field", choices=("GT", "DS"), help="default: GT, or dosages where there is none")
    add("--markers-in", choices=("columns", "rows"), help="of a table whose labels do not show it")
    add("--missing-call", metavar="CODE", help="a further code for missing in a table", **LIST)
    add("--family-ids", action="store_true", help="identify PLINK's individuals as FID_IID")


def load_genotypes(
    args: Namespace, marker_map: MarkerMap | None = None, relationships: bool | None = None
) -> Any:
    """Reads `Genotypes`, or relationships as a frame; several matrices get two-level columns.

    Args:
        marker_map: A model's, to settle which way round an unclear table lies.
        relationships: Whether the files hold relationships; by default what they show.
    """
    if not args.genotypes:
        if not args.pedigree:
            raise ValueError("give the genotypes' file, or --pedigree without it")
        return None
    geno = read_as_given(args, args.markers_in, relationships)
    if are_relationships(geno):
        size = f"{len(geno):,} x {geno.shape[1] // len(args.genotypes):,}"
        say(f"relationships: {size} from {', '.join(args.genotypes)}")
        return geno
    if marker_map is not None and _is_turned(args, geno, marker_map.column("names")):
        geno = read_as_given(args, "rows")
    return filtered(args, geno)


def are_relationships(X: Any) -> bool:
    """Whether `load_genotypes` has read relationships, which it gives as a frame."""
    return hasattr(X, "iloc")


def load_pedigree(args: Namespace) -> Any:
    """The `Pedigree` of --pedigree, or None."""
    if not args.pedigree:
        return None
    from ..io.pedigree import read_pedigree

    pedigree = read_pedigree(
        args.pedigree, ploidy=args.ploidy or 2, family_ids=args.family_ids, missing=args.missing
    )
    say(f"pedigree: {len(pedigree):,} individuals in {pedigree.generations.max() + 1} generations")
    for note in pedigree.notes:
        say(note)
    return pedigree


def read_as_given(
    args: Namespace, markers_in: str | None, relationships: bool | None = False
) -> Any:
    """Reads the genotype files with the command's options, before any filter."""
    from ..io.formats import read_source

    options = {name: getattr(args, name) for name in ("ploidy", "vcf_field", "family_ids")}
    return read_source(
        args.genotypes, relationships, markers_in=markers_in, missing=args.missing_call, **options
    )


def _is_turned(args: Namespace, geno: Genotypes, marker_names: Any) -> bool:
    names = set(marker_names)
    return (
        not args.markers_in
        and names.isdisjoint(geno.markers)
        and not names.isdisjoint(geno.samples)
    )


def filtered(args: Namespace, geno: Genotypes) -> Genotypes:
    """The genotypes after --min-maf and --min-call-rate. Says what is left of them."""
    limits = getattr(args, "min_maf", 0), getattr(args, "min_call_rate", 0)
    geno = geno.filter(*limits) if any(limits) else geno
    say(f"genotypes: {geno.shape[0]:,} individuals, {geno.shape[1]:,} markers")
    for note in geno.notes:
        say(note)
    return geno
