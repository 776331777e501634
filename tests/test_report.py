"""The report, as text and in a real browser."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import sparsegs as sg
from sparsegs import plots
from sparsegs.cli import main

MARKUP = "<img src=x class=evil>"
# The page sits in frames of each width, which the script measures with every section unfolded.
HARNESS = """<!doctype html><meta charset="utf-8">{frames}<output></output><script>
onload = () => {{
  const found = [...document.querySelectorAll("iframe")].map(frame => {{
    const page = frame.contentDocument, all = what => [...page.querySelectorAll(what)];
    const text = page.body.innerText;
    all("details").forEach(part => part.open = true);
    return {{
      text,
      unfolded: page.body.innerText,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      headings: all("h3").map(heading => heading.textContent),
      pictures: all("img").map(image => [image.naturalWidth, image.clientWidth]),
      tiles: all(".tiles p").map(tile => tile.getBoundingClientRect().bottom),
      injected: all(".evil").length,
    }};
  }});
  document.querySelector("output").textContent = JSON.stringify(found);
}};
</script>"""


@pytest.fixture(scope="module")
def sim():
    return sg.simulate(120, 60, additive=3, heritability=0.8)


@pytest.fixture(scope="module")
def folder(sim, tmp_path_factory):
    """A validation with markup in every name, a typing error and a missing record."""
    folder, ids = tmp_path_factory.mktemp("report"), [f"{MARKUP}{k}" for k in range(120)]
    markers = [f"{MARKUP}m{k}" for k in range(60)]
    pd.DataFrame(np.asarray(sim.genotypes), ids, markers).rename_axis("id").to_csv(folder / "g.csv")
    pens = [f"{MARKUP}{'long' * 20}{k % 3}" for k in range(120)]
    y = np.r_[np.nan, 1e4, sim.phenotypes[2:]]
    pd.DataFrame({"id": ids, MARKUP: y, "pen": pens}).to_csv(folder / "y.csv", index=False)
    files = [str(folder / "g.csv"), str(folder / "y.csv"), "--trait", MARKUP, "--factors", "pen"]
    options = ["--folds", "pen", "--by", "pen", "--values", str(folder / "values.csv")]
    assert main(["cv", *files, *options, "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def rendered(folder):
    """What a browser makes of the report, on a desktop and on a phone."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no browser is installed")
    page = html.escape((folder / "report.html").read_text("utf-8"))
    frames = "".join(f'<iframe width={w} height=700 srcdoc="{page}"></iframe>' for w in (1200, 360))
    (folder / "frames.html").write_text(HARNESS.format(frames=frames), "utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder / 'user'}"]
    command = [browser, *options, *offline, "--dump-dom", (folder / "frames.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(html.unescape(re.search("<output>(.*)</output>", shown)[1]))


def test_the_page_fits_a_desktop_and_a_phone(rendered):
    for page in rendered:
        assert page["overflow"] == 0
        assert len(page["pictures"]) >= 5
        assert all(shown > 0.4 * pixels > 0 for pixels, shown in page["pictures"])
        assert 0 < max(page["tiles"]) < 700


def test_a_breeders_questions_come_first_and_the_solver_is_folded(rendered):
    assert rendered[0]["headings"] == [
        "How accurate is it?",
        "Can I trust it?",
        "The best candidates",
        "Why records differ",
        "Records used and left out",
        "Where the signal is",
        "Predictions against records",
    ]
    assert "Blend:" in rendered[0]["unfolded"]
    assert "Blend:" not in rendered[0]["text"]


def test_the_users_text_stays_text(rendered):
    assert rendered[0]["injected"] == 0
    assert f"{MARKUP}1 (10000)" in rendered[0]["text"]
    assert f"dropped 1 missing {MARKUP}" in rendered[0]["text"]


def test_the_page_has_the_figures_of_the_tables(folder):
    page, scores = (folder / "report.html").read_text("utf-8"), pd.read_csv(folder / "scores.csv")
    assert f"<strong>{scores.correlation[0]:.2f} ± {scores.margin[0]:.2f}</strong>" in page
    best = pd.read_csv(folder / "values.csv").sort_values("rank").id[:10]
    listed = re.findall(r"<tr><td>\d+</td><td>(.*?)</td>", page.partition("best candidates")[2])
    assert listed[:10] == best.map(html.escape).tolist()


@pytest.mark.filterwarnings("ignore:.*no genetic variance")
def test_noise_is_not_trusted(sim, tmp_path):
    y = np.random.default_rng(0).normal(size=120)
    sg.write_report(tmp_path / "r.html", sg.cross_validate(sg.GBLUP(), sim.genotypes, y, folds=2))
    page = (tmp_path / "r.html").read_text("utf-8")
    assert '"warning">The predictions are not clearly better than chance' in page
    assert 'class="good"' not in page


def test_a_fit_alone_says_that_it_is_untested(sim, tmp_path):
    model = sg.GBLUP().fit(sim.genotypes, sim.phenotypes)
    sg.write_report(tmp_path / "r.html", models=model, genotypes=sim.genotypes)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "not tested on unseen records" in page
    assert f"<strong>{model.reliabilities(sim.genotypes).mean():.2f}</strong>" in page
    assert f"{model.heritability_:.0%} additive" in page


@pytest.mark.parametrize("joint", [False, True])
def test_the_unit_of_the_weights_does_not_change_the_heritability(sim, tmp_path, joint):
    rng, found = np.random.default_rng(0), []
    table = pd.DataFrame({"id": sim.genotypes.samples, "w": rng.uniform(0.5, 2, 120)})
    table[["a", "b"]] = sim.genetic_values[:, None] + rng.normal(0, 0.7, (120, 2))
    for unit in 1 / table["w"].mean(), 5000:
        options = {"trait": "a,b" if joint else "a", "joint": joint, "model": "gblup"}
        model = sg.evaluate(
            table.assign(w=table["w"] * unit), sim.genotypes, weights="w", **options
        )
        assert not model.cautions()
        sg.write_report(tmp_path / "r.html", models=model)
        section = (tmp_path / "r.html").read_text("utf-8").split("Why records differ")[1]
        found.append(re.findall(r">(\d+)%", section.split("<h3")[0]))
    assert found[0] == found[1]
    assert 30 < int(found[0][0]) < 90


def test_the_pictures_show_what_was_scored_under_the_folds_own_labels(sim):
    herds = np.array([f"herd {k % 15}" for k in range(120)])
    y = sim.phenotypes + 100 * (np.arange(120) % 15)
    result = sg.cross_validate(
        sg.GBLUP(), sim.genotypes, y, covariates=herds, groups=herds, folds=15
    )
    observed, predicted = result.scored_pairs("GBLUP")
    assert np.corrcoef(observed, predicted)[0, 1] == pytest.approx(
        result.scores.correlation.iloc[0]
    )
    twice = np.tile(np.arange(120), 2)
    result = sg.cross_validate(sg.GBLUP(), sim.genotypes[twice], y[twice], folds=herds[twice])
    labels = plots.plot_folds(result).axes[0].get_xticklabels()
    assert [label.get_text() for label in labels] == sorted(set(herds))
