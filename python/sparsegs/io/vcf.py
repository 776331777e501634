"""VCF and BCF. The counted allele is ALT."""

import io
import re
from typing import IO

from ..data.markers import MarkerMap
from .contents import Contents, FileOptions, Source
from .rows import BcfLayout, Dialect, read_rows
from .text import MAX_LINE_BYTES, WHITESPACE, numbered_lines, split

_FIXED_COLUMNS = 9
_DOSAGE_KEYS = ("DS", "HDS", "GP")
_DEFINITION = re.compile(r"^##(contig|FILTER|INFO|FORMAT)=(<.*)", re.MULTILINE)
_ATTRIBUTE = re.compile(r'[<,] *(\w+)=("(?:[^"\\]|\\.)*+"|[^,>]*)')


def recognises(source: Source) -> bool:
    headed = any(line.startswith("#CHROM") and "FORMAT" in line[:80] for _, line in source.lines)
    return headed or source.lines[0][1].startswith("##fileformat=VCF")


def read(source: Source, options: FileOptions) -> Contents:
    return _read_sites(source.stream, source.stream, options)


def is_bcf(stream: IO[bytes]) -> bool:
    stream.seek(0)
    return stream.read(4) in (b"BCF\2", b"BCF\4")  # the second is version 1


def read_bcf(stream: IO[bytes], options: FileOptions) -> Contents:
    stream.seek(0)
    magic, size = stream.read(5), int.from_bytes(stream.read(4), "little")
    if magic != b"BCF\2\2":
        raise ValueError("only version 2.2 of BCF can be read; convert the file to VCF")
    if size > MAX_LINE_BYTES or len(head := stream.read(size)) < size:
        raise ValueError("the BCF header is damaged or cut short")
    head = head.partition(b"\0")[0]
    contigs, keys = _dictionaries(head.decode())
    layout = BcfLayout(
        stream.tell(), keys.get("GT", -1), [keys.get(key, -1) for key in _DOSAGE_KEYS]
    )
    names = {str(number): name for name, number in contigs.items()}
    return _read_sites(stream, io.BytesIO(head), options, layout, names)


def _read_sites(
    stream: IO[bytes],
    head: IO[bytes],
    options: FileOptions,
    bcf: BcfLayout | None = None,
    contigs: dict[str, str] | None = None,
) -> Contents:
    number, line, has_dosages = _find_header(head)
    separator = "\t" if "\t" in line else WHITESPACE
    header = split(line.rstrip(), separator)
    if len(header) <= _FIXED_COLUMNS:
        raise ValueError(f"the #CHROM line (line {number}) names no individuals")
    samples = header[_FIXED_COLUMNS:]
    dialect = Dialect(
        options.vcf_field or "GT",
        separator,
        _FIXED_COLUMNS,
        len(samples),
        ploidy=options.ploidy or 2,
        missing_words=(".", "nan"),
        position=1,
        bcf=bcf,
    )
    rows = read_rows(stream, dialect, number, [2, 0, 4, 3], header)
    names, chromosomes, *alleles = rows.labels
    if contigs is not None:
        if unknown := set(chromosomes) - contigs.keys():
            raise ValueError(f"a record is on contig {min(unknown)}, which the header lacks")
        chromosomes = [contigs[key] for key in chromosomes]
    markers = MarkerMap(len(names), names, chromosomes, rows.positions, *alleles)
    if rows.counts["without_dosages"] == len(names):
        raise ValueError("dosages were asked for, but no site has DS, HDS or GP")
    notes = rows.notes()
    if has_dosages and options.vcf_field is None:
        notes.append("GT is read wherever it is given; --vcf-field DS reads the dosages")
    ploidy = rows.dialect.ploidy
    return Contents(rows.values, samples, markers, ploidy=ploidy, notes=notes, names_reference=True)


def _find_header(stream: IO[bytes]) -> tuple[int, str, bool]:
    """The #CHROM line with its number, and whether the lines above it declare dosages."""
    has_dosages = False
    for number, line in numbered_lines(stream):
        if line.startswith("#CHROM"):
            return number, line, has_dosages
        has_dosages |= line.startswith(tuple(f"##FORMAT=<ID={key}," for key in _DOSAGE_KEYS))
    raise ValueError("there is no #CHROM line")


def _dictionaries(head: str) -> tuple[dict[str, int], dict[str, int]]:
    """The numbers by which a BCF's records refer to contigs, and to all other names."""
    contigs: dict[str, int] = {}
    keys = {"PASS": 0}
    for kind, definition in _DEFINITION.findall(head):
        attributes = dict(_ATTRIBUTE.findall(definition))
        numbers = contigs if kind == "contig" else keys
        number = attributes.get("IDX", str(len(numbers)))
        if "ID" not in attributes or not re.fullmatch("[0-9]{1,10}", number):
            raise ValueError(f"the BCF header is damaged at ##{kind}={definition[:40]}")
        numbers.setdefault(attributes["ID"], int(number))
    if any(len(set(numbers.values())) < len(numbers) for numbers in (contigs, keys)):
        raise ValueError("the BCF header is damaged: it gives two names the same IDX")
    return contigs, keys
