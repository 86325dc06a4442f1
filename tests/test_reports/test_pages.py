import json

import numpy as np
import pandas as pd
from browser import opened, sorted_column
from studies import (
    add_series,
    case_control,
    contents,
    group,
    participant,
    read,
    run,
    series_study,
    some_series,
    write,
)

MARKUP = "<img src=x onerror=alert(1)></script>$\\frac{$"


def test_markup_in_labels_names_and_paths_stays_text(tmp_path):
    people = (
        case_control(10, 4)
        .replace({"patient": MARKUP})
        .assign(site=lambda t: t.site.map({1: "=1+1", 2: "b"}))
    )
    root = series_study(tmp_path / "<b>in", people, size=8, networks=(MARKUP, "B"))
    out = tmp_path / "out"
    names = [f"{MARKUP}{i}" for i in range(8)]
    write(root / "atlas-own_dseg.tsv", read(root / "atlas-own_dseg.tsv").assign(name=names))
    for seed, person in enumerate(people.participant_id):
        add_series(root, f"{person}_task-rest", some_series(seed), names)
    broken = add_series(root, "sub-01_task-rest_run-2", some_series())
    run(root, out, "participant", "--participant-label", "01", status=1)
    participant(root, out)
    normative = group(root, out, "--site-column", "site", report=True)
    decode = group(
        root,
        out,
        "--analysis",
        "decode",
        "--target",
        "group",
        "--folds",
        2,
        "--decoder-epochs",
        2,
        report=True,
    )
    for path, text in (
        (out / "sub-01.html", str(broken)),
        (normative / "report.html", MARKUP),
        (decode / "report.html", MARKUP),
    ):
        with opened(path) as page:
            assert text in page.inner_text("body")
            assert page.locator("b, img[src=x]").count() == 0
    assert set(read(normative / "scores.tsv").site) == {"'=1+1", "b"}


def test_an_atlas_of_names_alone_and_one_scored_person(tmp_path):
    root = series_study(tmp_path / "in", case_control(10, 1), size=7, networks=(), located=False)
    out = tmp_path / "out"
    run(root, out, "participant", "--participant-label", 11)
    with opened(out / "sub-11.html") as page:
        assert "1 of 1 runs" in page.inner_text(".finding")
    participant(root, out)
    folder = group(root, out, report=True)
    alone = group(
        root,
        out,
        "--model",
        folder / "model",
        "--participant-label",
        11,
        "--analysis-name",
        "one",
        report=True,
    )
    for path in (folder, alone):
        with opened(path / "report.html") as page:
            assert "sub-11 has a score of" in page.inner_text(".finding")
    before = contents(out)
    (folder / "report.html").unlink()
    (out / "sub-11.html").unlink()
    run(root, out, "group", "--reports-only")
    run(root, out, "participant", "--reports-only", "--participant-label", 11)
    assert contents(out) == before


def test_two_thousand_people_fit_in_a_page_that_sorts(tmp_path):
    root = series_study(tmp_path / "in", case_control(10, 10), size=216, frames=100)
    out = tmp_path / "out"
    participant(root, out)
    folder, rng = group(root, out), np.random.default_rng(0)
    for name in ("scores", "regions"):
        table = read(folder / f"{name}.tsv")
        many = pd.concat(
            [table.assign(participant_id=table.participant_id + f"x{copy}") for copy in range(100)]
        )
        write(
            folder / f"{name}.tsv",
            many.assign(
                **{"score" if name == "scores" else "a_z": rng.standard_normal(len(many)).round(2)}
            ),
        )
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"Baseline": [True] * 2000}))
    run(root, out, "group", "--reports-only")
    assert (folder / "report.html").stat().st_size < 15e6
    with opened(folder / "report.html") as page:
        for descending in (False, True):
            scores = [float(cell) for cell in sorted_column(page, "Score")]
            assert len(scores) == 2000 and scores == sorted(scores, reverse=descending)
