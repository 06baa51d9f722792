import csv
import re

import numpy as np
import pytest
from support import DATA, DEFAULT, STOCK, run

import colourtag


def test_the_whole_report(own_run):
    colourtag.fit(own_run)
    page = colourtag.report(own_run, columns=["n_constituents"])
    html, folder = page.read_text(), page.parent
    for name in (
        "observables",
        "scores",
        "lund_images",
        "roc",
        "correlations",
        "sculpting_reco",
        "efficiency_pt",
        "train_test_reco",
    ):
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF") and f'href="{name}.png"' in html
    assert all((folder / link).exists() for link in re.findall(r'href="([^#"]+)"', html))
    assert {source[:5] for source in re.findall(r'src="([^"]+)"', html)} == {"data:"}
    assert (
        "likely to pass" in html
        and "The paper&#39;s findings" in html
        and "only zbb, zz" in html
        and "pre-selection" in html
        and "Signal strength 1.00" in html
    )

    with (folder / "performance.csv").open() as file:
        rows = {row["tagger"]: row for row in csv.DictReader(file) if row["level"] == "reco"}
    row = rows["cs_lund"]
    signal, background = (own_run.jets(name).score_cs_lund.to_numpy() for name in ("zh", "zbb"))
    assert float(row["AUC"]) == pytest.approx(np.mean(signal[:, None] > background), abs=1e-3)
    assert row["paper's AUC"] == "0.846"
    assert float(row["gain over kinematics"]) == pytest.approx(float(row["rej50"]) / float(rows["kinematics"]["rej50"]))
    signal, background = (own_run.jets(name).tau21.to_numpy() for name in ("zh", "zbb"))
    assert float(rows["tau21"]["AUC"]) == pytest.approx(np.mean(signal[:, None] < background), abs=1e-3)
    assert "n_constituents" in rows

    colourtag.fit(own_run, tagger="best")
    assert not page.exists(), "it shows the fit that was replaced"


def test_one_sample_one_level_no_taggers_and_text_stays_text(tmp_path):
    bad = tmp_path / "<script>alert(1)<.root"
    bad.write_bytes((DATA / "crashed_job.root").read_bytes())
    girth = colourtag.Observable("girth", lambda jets: jets.jet_mass / jets.jet_pt, (10, 0, 1), "<b>$girth_{$")
    result = run(
        [STOCK, bad], tmp_path / "<i>run", config=DEFAULT, level="truth", skip_bad_files=True, observables=[girth]
    )
    page = colourtag.report(result)
    html = page.read_text()
    assert "&lt;script&gt;alert(1)" in html and "<script>" not in html and "<i>" not in html and "findings" not in html
    assert (page.parent / "own_observables.png").exists() and not (page.parent / "roc.png").exists()
