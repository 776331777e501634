"""The benchmark's cases, in the order of the table. Expected seconds are for two cores."""

from collections.abc import Iterator
from dataclasses import replace

from . import runs
from .categorical import categorical
from .commands import commands
from .crosses import crosses
from .joint import joint
from .laboratory_cases import laboratory
from .pedigrees import pedigrees
from .runs import LIMITS, MODELS, accuracy, command, fit, lightgbm, native, peer, plink, python
from .single_step import single_step
from .spec import Case, Problem, Run, Target, agreement, faster, figure, lead, memory, ratio, share
from .tools import variants
from .validation import validation

SMALL = Problem("f2", 300, 1000)
MEDIUM = Problem("f2", 10_000, 1000)
DENSE_MAP = Problem("f2", 10_000, 20_000)
CHIP = Problem("f2", 10_000, 50_000)
LARGE = Problem("f2", 100_000, 2000)
HERD = Problem("f2", 100_000, 50_000)
TEXT = Problem("f2", 10_000, 2000)
UNRELATED = Problem("unrelated", 4000, 10_000)
NUCLEUS = Problem("nucleus", 12_000, 20_000)
MICE = Problem("mice", 1594, 10_346)
JERSEY = Problem("jersey", 297, 297)
CURVE = Problem("curve", 200, 1)

ACCURATE = figure("r", 0.985)
LIGHTGBM = lightgbm(MEDIUM, 8)
ADELIE = runs.adelie(MEDIUM, 4)


def case(name: str, title: str, run: Run, *against: Run | Target) -> Case:
    """A peer that no target names is to be beaten twice over."""
    targets = [item for item in against if isinstance(item, Target)]
    peers = [item for item in against if isinstance(item, Run)]
    named = [target.other for target in targets]
    twice = [faster(other, 2) for other in peers if other not in named]
    return Case(name, title, run, tuple(peers), (*twice, *targets))


def beside(other: Run, times: float) -> tuple[Run, Target]:
    return other, faster(other, times)


def reading() -> Iterator[Case]:
    def read(file: str, problem: Problem = TEXT, *needs: str) -> Run:
        return replace(python("read", problem, file=file), file=file, needs=needs)

    def imported(flags: str, file: str, problem: Problem = TEXT) -> tuple[Run, Target]:
        line = flags.replace("FILE", f"{{problem}}/{file}") + " --make-pgen"
        return beside(plink(line, problem, 2, file), 2)

    def table(file: str, separator: str) -> tuple[Run, Target]:
        return beside(peer("pandas", "pandas_read", TEXT, 4, file=file, separator=separator), 1)

    bed = peer("bed-reader", "bed_reader", CHIP)
    yield case("read/bed", "read .bed", read("train.bed", CHIP), bed, memory(CHIP, 300))
    labelled = peer("bed-reader", "bed_reader_labelled", SMALL)
    title = "read .bed as float32, with labels"
    yield case("read/bed-small", title, python("read_matrix", SMALL), labelled)
    for name, file, needs, against in [
        ("pgen", "calls.pgen", ("plink2", "pgenlib"), ()),
        ("bcf", "calls.bcf", ("plink2",), imported("--bcf FILE", "calls.bcf")),
        ("vcf", "calls.vcf", (), imported("--vcf FILE", "calls.vcf")),
        ("vcf-gz", "calls.vcf.gz", (), imported("--vcf FILE", "calls.vcf.gz")),
        ("vcf-dosages", "dosages.vcf", (), imported("--vcf FILE dosage=DS", "dosages.vcf")),
        ("raw", "calls.raw", (), table("calls.raw", " ")),
        ("hapmap", "calls.hmp", (), table("calls.hmp", "\t")),
        ("blupf90", "calls.snp", (), ()),
        ("csv", "calls.csv", (), table("calls.csv", ",")),
        ("csv-dosages", "dosages.csv", (), table("dosages.csv", ",")),
    ]:
        yield case(f"read/{name}", f"read {name}", read(file, TEXT, *needs), *against)
    against = (*imported("--vcf FILE", "calls.vcf", LARGE), memory(LARGE, 300))
    yield case(
        "read/vcf-large", "read vcf", replace(read("calls.vcf", LARGE), expected=10), *against
    )
    convert = command("convert {problem}/calls.vcf --out {out}/result.bed", LARGE, file="calls.vcf")
    yield case("read/convert", "VCF to .bed", convert, *against)


def relationships() -> Iterator[Case]:
    def numpy(problem: Problem, expected: float = 3, **options: str) -> Run:
        return peer("NumPy", "numpy_grm", problem, expected, **options)

    def plink_grm(problem: Problem, expected: float) -> Run:
        return plink("--bfile {problem}/train --make-grm-bin", problem, expected)

    title, product = "additive GRM, float32", numpy(CHIP, 35)
    over_numpy, over_plink = (5, 15) if "avx512" in variants() else (2, 2)
    # The kernel loads one byte from its tables for two pairs of individuals and three markers.
    loads = share(LIMITS, "cache", CHIP.samples**2 / 2 * CHIP.markers / 6)
    against = (*beside(product, over_numpy), *beside(plink_grm(CHIP, 60), over_plink), loads)
    yield case("grm/medium", title, python("grm", CHIP, 6), *against)
    incomplete = python("grm", replace(CHIP, missing_rate=0.02), 11)
    yield case("grm/missing", title, incomplete, *beside(product, 2.5))
    yield case("grm/small", title, python("grm", SMALL), numpy(SMALL))
    usual = numpy(UNRELATED)
    yield case("grm/unrelated", title, python("grm", UNRELATED), usual)
    double = python("grm", UNRELATED, dtype="float64")
    yield case("grm/float64", "additive GRM, float64", double, numpy(UNRELATED, 5, dtype="float64"))
    dominance = python("grm", UNRELATED, effect="dominance")
    yield case("grm/dominance", "dominance GRM, float32", dominance, usual)
    standardized = python("grm", UNRELATED, standardize=True)
    yield case("grm/standardized", "standardised additive GRM, float32", standardized, usual)
    dosages = replace(UNRELATED, dosages=True)
    yield case("grm/dosages", title, python("grm", dosages), usual)
    floats = python("grm", dosages, unrounded=True)
    # This product is NumPy's own, so the row shows what checking and centring add, with no target.
    yield Case("grm/unrounded", f"{title}, dosages not rounded", floats, (usual,))
    line = command("grm {problem}/train.bed --out {out}/result", UNRELATED)
    yield case("grm/command", "additive GRM, file to file", line, plink_grm(UNRELATED, 3))
    yield case("grm/cpp", title, native("grm", UNRELATED), usual)


def kernels() -> Iterator[Case]:
    def pair(problem: Problem, method: str, vectors: int = 5) -> tuple[Run, Run]:
        plain = method if method == "times" else "transpose_times"
        ours = python("product", problem, method=method, vectors=vectors)
        return ours, peer("NumPy", "numpy_product", problem, 4, method=plain, vectors=vectors)

    flops = share(LIMITS, "arithmetic", 2 * DENSE_MAP.samples * DENSE_MAP.markers * 5)
    screen, numpy = pair(DENSE_MAP, "screen")
    yield case("kernel/gradient", "full gradient pass X'D, 5 columns", screen, *beside(numpy, 8))
    backward = pair(DENSE_MAP, "transpose_times")
    yield case("kernel/backward", "X'D in float32, 5 columns", *backward, flops)
    yield case("kernel/forward", "XB in float32, 5 columns", *pair(DENSE_MAP, "times"), flops)
    for name, method, title in [("backward", "transpose_times", "X'D"), ("forward", "times", "XB")]:
        for vectors in (8, 48):
            runs_of_both = pair(DENSE_MAP, method, vectors)
            yield case(f"kernel/{name}-{vectors}", f"{title}, {vectors} columns", *runs_of_both)
    dosages = replace(UNRELATED, dosages=True)
    traffic = share(LIMITS, "memory", 4 * dosages.samples * dosages.markers)
    yield case("kernel/dense", "X'd, 1 column", *pair(dosages, "transpose_times", 1), traffic)
    jobs = {"gradient": screen, "grm": python("grm", UNRELATED), "fit": fit("sparse", MEDIUM)}
    for variant in variants()[:-1]:
        for name, run in jobs.items():
            narrow = replace(run, variant=variant, expected=4)
            yield case(f"variant/{variant}-{name}", f"{name} with {variant} kernels", narrow)


def fixed_penalty() -> Iterator[Case]:
    for name, problem, hidden, l1, times, expected in [
        ("jersey-1", JERSEY, (1,), 1, 100, 5),
        ("jersey-4-4-4", JERSEY, (4, 4, 4), 1, 100, 9),
        ("f2", MEDIUM, (4,), 100, 300, 170),
    ]:
        snnr = runs.snnr(problem, expected, hidden, l1)
        run = fit("sparse", problem, hidden=hidden, l1=l1, standardize=False)
        against = (*beside(snnr, times), ratio("objective", snnr, "snnR's", 1))
        yield case(f"fixed/{name}", f"SparseNet {hidden}, l1 = {l1}", run, *against)


def tuned() -> Iterator[Case]:
    def default(
        name: str, model: str, problem: Problem, expected: float, *against: Run | Target
    ) -> Case:
        return case(f"{model}/{name}", MODELS[model], fit(model, problem, expected), *against)

    trees = lightgbm(SMALL, 3)
    yield default("small", "sparse", SMALL, 3, trees, runs.adelie(SMALL, 3))
    yield default("medium", "sparse", MEDIUM, 3, LIGHTGBM, ADELIE, ACCURATE)
    lasso = runs.adelie(DENSE_MAP, 35)
    yield default("20k", "sparse", DENSE_MAP, 6, *beside(lasso, 4), ACCURATE)
    yield default("large", "sparse", LARGE, 12)
    yield default("unrelated", "sparse", UNRELATED, 5, runs.adelie(UNRELATED, 8))
    yield default("missing", "sparse", replace(MEDIUM, missing_rate=0.02), 4)
    dosages = replace(MEDIUM, dosages=True)
    yield default("dosages", "sparse", dosages, 4, runs.adelie(dosages, 4))
    for name, hidden in {"wide": (32,), "deep": (5, 5, 5, 5)}.items():
        run = fit("sparse", MEDIUM, 6, hidden=hidden)
        mlp = peer("MLPRegressor", "mlp_fit", MEDIUM, 5, hidden=hidden)
        yield case(f"sparse/{name}", f"SparseNet {hidden}", run, mlp)
    two, brnn = fit("sparse", JERSEY, hidden=(2,)), runs.r_package("brnn", JERSEY, 8)
    yield case("sparse/jersey", "SparseNet (2,)", two, brnn)
    yield case("sparse/cpp", "SparseNet", native("fit", MEDIUM), LIGHTGBM, ADELIE)
    for layers in (5, 7):
        hidden, shallow = (5,) * layers, fit("sparse", CURVE)
        snnr = runs.snnr(CURVE, layers + 2, hidden)
        errors = ratio("error", snnr, "snnR's", 1), ratio("error", shallow, "one layer's", 1)
        run = fit("sparse", CURVE, hidden=hidden)
        yield case(f"sparse/curve-{layers}", f"SparseNet, {layers} layers of 5", run, snnr, *errors)

    dominant = replace(MEDIUM, dominance=50)
    ahead = lead("r", fit("sparse", dominant, 4), "SparseNet's", least=0.05)
    yield default("medium", "extended", dominant, 6, lightgbm(dominant, 10), ahead)
    yield default("small", "mixed", SMALL, 3, trees, runs.r_package("BGLR", SMALL, 3))
    yield default("mice", "mixed", MICE, 4, *beside(runs.r_package("BGLR", MICE, 35), 20))
    yield default("medium", "mixed", MEDIUM, 6, LIGHTGBM)
    yield default("20k", "mixed", DENSE_MAP, 15, lightgbm(DENSE_MAP, 110), ACCURATE)
    for name, problem in {"small": SMALL, "20k": DENSE_MAP}.items():
        peers = [runs.r_package("BGLR", SMALL, 3)] if problem == SMALL else []
        run = native("mixture", problem, 4)
        yield case(f"mixture/cpp-{name}", "the marker mixture alone", run, *peers)
    yield default("small", "gblup", SMALL, 3, runs.r_package("rrBLUP", SMALL, 1))
    yield default("mice", "gblup", MICE, 3, *beside(runs.r_package("rrBLUP", MICE, 6), 8))
    yield default("medium", "gblup", MEDIUM, 3)


def use() -> Iterator[Case]:
    def trees(action: str) -> Run:
        return replace(peer("LightGBM", "lightgbm_use", MEDIUM, action=action), after=LIGHTGBM)

    def loaded(job: str, model: str, **options: bool) -> Run:
        problem = replace(MEDIUM, dominance=50) if model == "extended" else MEDIUM
        return replace(python(job, problem, **options), after=fit(model, problem))

    mlp = peer("MLPRegressor", "mlp_predict", MEDIUM)
    for model, name in MODELS.items():
        peers = [mlp] if model in ("sparse", "extended") else [trees("predict")]
        yield case(f"predict/{model}", f"predict with {name}", loaded("predict", model), *peers)
    yield case("predict/cpp", "predict with SparseNet", native("predict", MEDIUM), mlp)
    one, mlp = loaded("predict", "sparse", one=True), replace(mlp, options={"one": True})
    yield case("predict/one", "predict one animal with SparseNet", one, *beside(mlp, 1))
    one, mlp = (replace(run, options={"one": True, "frame": True}) for run in (one, mlp))
    yield case("predict/one-frame", "predict one animal from a data frame", one, mlp)
    line = "predict {earlier}/model {problem}/train.bed --out {out}/result.csv"
    run = command(line, MEDIUM, after=fit("sparse", MEDIUM))
    yield case("predict/command", "predict with SparseNet", run)
    for job in ("save", "load"):
        yield case(f"{job}/sparse", f"{job} SparseNet", loaded(job, "sparse"), trees(job))
        yield case(f"{job}/mixed", f"{job} MixedSparseNet", loaded(job, "mixed"))

    yield case("search/small", "structure search by BIC", python("search", SMALL, criterion="bic"))
    run = python("search", MEDIUM, 10, criterion="validation_error")
    yield case("search/medium", "structure search by validation error", run)
    title = "5-fold validation of MixedSparseNet and GBLUP"
    yield case("cv/mice", title, python("cross_validate", MICE, 10, model="MixedSparseNet"))
    line = "cv {problem}/train.bed {problem}/y.csv --trait y --out {out}/result"
    yield case("cv/command", f"{title}, with the report", command(line, SMALL, 6))
    numpy = Run("import numpy", ("{python}", "-c", "import numpy"), None, 1)
    prompt = lead("seconds", numpy, "importing NumPy", most=0.05)
    yield case("start/help", "sparsegs --help", command("--help", None, 1), prompt)


def scale() -> Iterator[Case]:
    for name, run in {
        "grm": python("grm", UNRELATED),
        "sparse-medium": fit("sparse", DENSE_MAP, 6),
        "sparse-large": fit("sparse", LARGE, 12),
        "gblup-large": fit("gblup", LARGE, 8),
        "mixed-medium": fit("mixed", MEDIUM, 6),
    }.items():
        alone = faster(replace(run, threads=1, expected=2 * run.expected), 1.8, "one thread")
        again = replace(run, expected=run.expected + 1)  # a run of its own, next to the other
        yield case(f"threads/{name}", run.options.get("model", "additive GRM"), again, alone)
    for model, expected in {"sparse": 8, "gblup": 8, "mixed": 16}.items():
        medium = runs.fit_command(model, CHIP, expected)
        lean = [memory(CHIP, 300)] if model == "sparse" else []
        yield case(f"scale/{model}-medium", f"fit {MODELS[model]}", medium, *lean)
        large = runs.fit_command(model, HERD, 8 * expected)
        targets = memory(HERD, 1000), ratio("seconds", medium, "a tenth of the records", 12)
        yield case(f"scale/{model}-large", f"fit {MODELS[model]}", large, *targets)


def evaluations() -> Iterator[Case]:
    bayesr = replace(runs.r_package("hibayes", NUCLEUS, 130), threads=1)
    level = lead("r", bayesr, "BayesR's", least=-0.01)
    weighted = runs.slemm(NUCLEUS, 80, "--iter_weighting")
    for model, against in {
        "gblup": beside(runs.slemm(NUCLEUS, 35), 6),
        "mixed": (*beside(weighted, 10), *beside(bayesr, 15), level),
    }.items():
        run = runs.fit_command(model, NUCLEUS, 15, "--factors hys,sex")
        yield case(f"herd/{model}", f"fit {MODELS[model]} with two factors", run, *against)
    for kind, option in {"fixed": "--factors group", "random": "--random group"}.items():
        few, many = (
            runs.fit_command("gblup", Problem("f2", 100_000, 1000, groups=groups), 10, option)
            for groups in (200, 20_000)
        )
        title = f"fit GBLUP with a {kind} factor"
        yield case(f"levels/{kind}", title, many, ratio("seconds", few, "200 levels", 2))


def calibrations() -> Iterator[Case]:
    def run(job: str, expected: float, **options: object) -> Run:
        return Run("Python", f"calibration:{job}", None, expected, options)

    # With a true coverage of 95%, 40 herds give less than 85% once in 300 times.
    variances = figure("largest bias in standard errors", most=3), figure("lowest coverage", 0.85)
    reliabilities = [
        figure(name, -0.05, 0.05)
        for name in ("reliability minus realised", "reliability minus squared accuracy")
    ]
    for model, form, design in [
        *(("gblup", "exact", design) for design in ("plain", "selected", "repeated", "untidy")),
        *(("gblup", "large", design) for design in ("plain", "repeated")),
        *(("mixed", "exact", design) for design in ("plain", "untidy")),
        ("mixed", "large", "repeated"),
    ]:
        herds = run("herds", 30, model=model, form=form, design=design, count=40)
        # Reliabilities describe a population without selection.
        targets = [*variances, figure("slope", 0.9, 1.1)]
        targets += reliabilities if design in ("plain", "repeated") else []
        title = f"{MODELS[model]}, {form} form, 40 {design} herds"
        yield case(f"calibration/{model}-{form}-{design}", title, herds, *targets)

    targets = [
        figure("heritability's shift in standard errors", most=0.5),
        figure("correlation of values", 0.9995),
        figure("shift of the candidates' mean reliability", most=0.015),
        figure("shift of the recorded animals' mean reliability", most=0.015),
    ]
    for design in ("plain", "untidy"):
        both = run("forms", 40, model="gblup", design=design, count=3)
        title = f"GBLUP's large form against the exact one, 3 {design} herds 5,000 x 20,000"
        yield case(f"forms/{design}", title, both, *targets)


def accuracies() -> Iterator[Case]:
    for model, expected, targets in [
        ("sparse", 40, [figure("r", 0.55), figure("yeast copper", 0.75)]),
        ("extended", 50, []),
        ("gblup", 12, []),
        ("mixed", 80, [figure("r", 0.603), figure("least lead over the best peer", -0.01)]),
    ]:
        exact = accuracy("traits", expected, model)
        yield case(f"traits/{model}", f"{MODELS[model]}, 12 traits x 5 folds", exact, *targets)
        if model in ("gblup", "mixed"):
            large = accuracy("traits", expected + 20, model, form="large")
            targets = [lead("r", exact, "the exact form's", least=-0.005)]
            targets += [agreement(exact, 0.999)] if model == "gblup" else []
            yield case(f"traits/{model}-large", f"{MODELS[model]}, large form", large, *targets)

    for model, expected, targets in [
        ("gblup", 5, []),
        ("mixed", 25, [figure("r", 0.521), figure("least lead over the best peer", -0.03)]),
    ]:
        more = accuracy("traits", expected, model, listed_in="more_traits.csv")
        yield case(f"more-traits/{model}", f"{MODELS[model]}, 16 more traits", more, *targets)

    deep, title = (5, 5, 5), "Jersey milk, 10 folds x 10 seeds"
    for name, hidden, expected in [("2", (2,), 8), ("5-5-5", deep, 20)]:
        run = accuracy("jersey_milk", expected, "sparse", hidden=hidden)
        yield case(f"jersey/{name}", f"SparseNet {hidden} on G, {title}", run, figure("r", 0.43))
    run = accuracy("jersey_milk", 35, "extended", hidden_additive=deep, hidden_dominance=deep)
    targets = [figure("r", 0.45), figure("mean error in SD", most=0.05)]
    yield case("jersey/extended", f"ExtendedSparseNet {deep} on G and D, {title}", run, *targets)
    for model in ("gblup", "mixed"):
        title = f"{MODELS[model]} with kernels G and D, three Jersey traits"
        level = figure("least lead over GBLUP on G", -0.005)
        yield case(f"jersey/{model}", title, accuracy("jersey_kernels", 5, model), level)
    for model in ("gblup", "mixed"):
        run = accuracy("reliabilities", 4, model)
        near = figure("distance from squared accuracy", most=0.05)
        yield case(f"reliability/{model}", f"{MODELS[model]}'s reliabilities, F2", run, near)
    chance = figure("standard errors from 0", most=2.26)  # Student's t at 95%, for ten shuffles
    yield case("shuffled/mixed", "MixedSparseNet, shuffled wheat", accuracy("shuffled", 10), chance)


def all_cases() -> list[Case]:
    groups = (
        reading,
        laboratory,
        relationships,
        kernels,
        fixed_penalty,
        tuned,
        use,
        scale,
        accuracies,
        evaluations,
        calibrations,
        pedigrees,
        categorical,
        validation,
        crosses,
        joint,
        single_step,
        commands,
    )
    return [case for group in groups for case in group()]
