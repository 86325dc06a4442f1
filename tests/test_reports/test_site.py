"""Every kind of page of one awkward study, as a reader meets them in Chromium."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import browsing, crawl, sorted_column, unprinted_rows, visit
from scipy import stats
from studies import (
    add_series,
    case_control,
    group,
    is_patient,
    read,
    run,
    series_study,
    some_series,
    write,
)

from bids_hopf.basics.files import read_json

LABEL = "ill\x1b[31m<b>&amp;\x07]]>"
SHOWN_LABEL = r"ill\x1b[31m<b>&amp;\x07]]>"
NAMES = [f"17Networks_LH_Dorsal_Attention_Superior_Parietal_Lobule_Part_{i}" for i in range(12)]
TRIAL = ("--arm-column", "arm", "--active-label", "drug", "--contrast-sessions", "pre", "post")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    people = case_control(14, 10).replace({"patient": LABEL})
    people["arm"] = [None] * 14 + ["drug", "sham"] * 5
    people["mean_fd"] = np.random.default_rng(2).uniform(0.05, 0.4, len(people)).round(3)
    root = series_study(
        folder / "in",
        people,
        size=len(NAMES),
        sessions=("pre", "post"),
        slowed=is_patient,
        networks=("Limbic", LABEL, "Salience and ventral attention, subnetwork A"),
    )
    write(root / "atlas-own_dseg.tsv", read(root / "atlas-own_dseg.tsv").assign(name=NAMES))
    for path in root.glob("sub-*/*/func/*.tsv"):
        write(path, read(path).set_axis(NAMES, axis=1))
    add_series(root, "sub-02_ses-pre_task-rest", some_series(frames=40, regions=12), NAMES)
    copied = read(next(root.glob("sub-03/ses-post/func/*.tsv"))).to_numpy()
    add_series(root, "sub-04_ses-post_task-rest", 2 * copied, NAMES)
    out = folder / "out"
    run(root, out, "participant", "--nprocs", 1, "--connectome", "distance")
    group(root, out, "--site-column", "site", "--no-autoencoder", *TRIAL, report=True)
    compare = ("--analysis", "compare", "--contrast", "group", LABEL, "control")
    group(root, out, *compare, "--measure", "a", "plv", report=True)
    decode = ("--analysis", "decode", "--target", "group", "--folds", 2, "--decoder-epochs", 2)
    group(root, out, *decode, report=True)
    return out


@pytest.fixture(scope="module")
def kinds(out):
    """One page of each kind."""
    people = sorted(out.glob("group/normative/people/*.html"))[-1:]
    shared = [out / "index.html", out / "group/quality.html", out / "sub-02.html"]
    return [*shared, *sorted(out.glob("group/*/report.html")), *people]


@pytest.fixture
def page():
    with browsing() as page:
        yield page


def test_every_page_is_reached_from_the_index_and_no_link_is_dead(out):
    pages = crawl(out)
    assert pages == set(out.rglob("*.html"))
    assert len(pages) >= 2 + 24 + 3


UNLINKED_TEXT = """() => {
    const main = document.querySelector("main").cloneNode(true);
    main.querySelectorAll("a, h2, script").forEach(element => element.remove());
    return main.textContent;
}"""


def test_each_page_links_home_lists_its_contents_and_links_the_people_it_names(out, kinds, page):
    for path in kinds:
        figures = visit(page, path)
        assert page.locator("figure a.download").count() == figures
        titles = page.locator("section > h2").all_inner_texts()
        assert titles == page.locator("nav.contents a").all_inner_texts() != []
        assert set(re.findall(r"sub-\d+", page.evaluate(UNLINKED_TEXT))) <= {path.stem}, path
        if path != out / "index.html":
            page.get_by_role("link", name="Study home").click()
            page.wait_for_url((out / "index.html").as_uri())


def test_a_name_in_a_group_report_leads_to_that_persons_scans(out, page):
    visit(page, out / "group/compare/report.html")
    page.locator("#on-left-out").get_by_role("link", name="sub-02").first.click()
    page.wait_for_url((out / "sub-02.html").as_uri())


def test_the_index_gives_each_analysis_its_first_finding(out, page):
    findings = []
    for report in out.glob("group/*/report.html"):
        visit(page, report)
        findings.append(page.inner_text(".finding p"))
    visit(page, out / "index.html")
    assert "24 participants and 48 runs: 47 included, 1 excluded" in page.inner_text(".finding")
    assert all(finding in page.inner_text("#on-analyses") for finding in findings)


def test_every_row_and_column_is_printed(kinds, page):
    for path in kinds:
        visit(page, path)
        assert unprinted_rows(page) == [], path


def test_a_tablet_scrolls_only_tables_sideways_and_a_keyboard_sorts_them(out, kinds, page):
    page.set_viewport_size({"width": 768, "height": 1024})
    for path in kinds:
        visit(page, path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 768, path
    visit(page, out / "group/quality.html")
    page.locator("#on-runs .scroll").focus()
    page.keyboard.press("End")
    page.wait_for_function("() => document.activeElement.scrollTop > 0")
    for key in ("Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#on-runs tbody td") == "sub-24_ses-pre_task-rest"


def test_a_figure_downloads_as_the_file_that_was_saved(out, page):
    visit(page, out / "sub-01.html")
    with page.expect_download() as started:
        page.locator("a.download").first.click()
    saved = out / "sub-01/figures" / started.value.suggested_filename
    assert started.value.path().read_bytes() == saved.read_bytes()


def test_control_characters_and_markup_stay_text(out, kinds, page):
    figures = [ElementTree.parse(path).getroot() for path in out.rglob("*.svg")]
    assert any(SHOWN_LABEL in "".join(figure.itertext()) for figure in figures)
    for path in kinds:
        visit(page, path)
        assert page.locator("b").count() == 0
        assert not re.search("[\x00-\x08\x0b-\x1f]", path.read_text())
    visit(page, out / "group/normative/report.html")
    assert SHOWN_LABEL in page.inner_text("main")


def test_a_term_is_defined_once_and_in_the_section_that_first_uses_it(out, page):
    visit(page, out / "sub-01.html")
    defined = page.locator("dt").all_inner_texts()
    assert len(defined) == len(set(defined))
    assert {"Damping, and a", "chi2", "PLV", "MVAR", "Coupled model", "G"} <= set(defined)
    assert "Saliency" not in defined
    first_run = page.locator("section").nth(1)
    assert "MVAR" in first_run.locator("dt").all_inner_texts()


def test_the_quality_page_sorts_runs_and_names_exclusions_and_duplicates(out, page):
    visit(page, out / "group/quality.html")
    motion = [float(cell) for cell in sorted_column(page, "Mean FD") if cell != "n/a"]
    listed = read(out.parent / "in/participants.tsv").mean_fd
    assert motion == sorted(motion) and set(motion) == set(listed)
    assert "Only 80 s kept" in page.inner_text("#on-exclusions")
    assert "120 s" in page.inner_text("#on-limits")
    duplicates = page.locator("#on-possible-duplicates a").all_inner_texts()
    assert duplicates == ["sub-03", "sub-04"]


def test_qcfc_and_the_trend_of_scores_equal_a_plain_calculation(out):
    folder = out / "group/normative"
    stored, scores = read_json(folder / "motion.json"), read(folder / "scores.tsv")
    first = scores.drop_duplicates("participant_id")
    pairs, edges = np.triu_indices(len(NAMES), 1), []
    for row in first.itertuples():
        path = next(out.glob(f"{row.participant_id}/{row.session_id}/func/*pearson*.tsv"))
        edges.append(np.arctanh(read(path, index_col=0).to_numpy()[pairs]))
    r, p = np.transpose([stats.pearsonr(first.mean_fd, edge) for edge in np.transpose(edges)])
    centres = read(out.parent / "in/atlas-own_dseg.tsv")[["x", "y", "z"]].to_numpy()
    distance = np.linalg.norm(centres[pairs[0]] - centres[pairs[1]], axis=1)
    found = stored["Connectivity"]
    assert found["MedianSize"] == pytest.approx(np.median(np.abs(r)), abs=1e-5)
    assert found["ShareSignificant"] == pytest.approx(np.mean(p < 0.05))
    assert found["Distance"]["Correlation"] == pytest.approx(stats.spearmanr(r, distance)[0])
    ill = scores[~scores.control & (scores.session_id == "ses-pre")]
    (trend,) = (one for one in stored["Scores"] if one["Group"] != "control")
    assert trend["Correlation"] == pytest.approx(stats.spearmanr(ill.mean_fd, ill.score)[0])
