import doctest
import re
import shlex
import sys
from pathlib import Path

import pytest
from studies import QUICK, run, tools

from bids_hopf import __version__
from bids_hopf.cli import parser
from bids_hopf.cli import tools as tools_module
from bids_hopf.dynamics import fit, simulator

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_usage_pages_commands_run(tmp_path):
    commands = [
        shlex.split(line)
        for block in blocks(ROOT / "docs" / "usage.md", "sh")
        for line in block.splitlines()
    ]
    assert len(commands) > 10
    for program, *arguments in commands:
        if program == "bids-hopf-tools":
            tools(*arguments, cwd=tmp_path)
        else:
            run(*arguments, *(*QUICK, "--decoder-epochs", 3) * ("group" in arguments), cwd=tmp_path)
    assert len(list(tmp_path.glob("*/group/*/report.html"))) == 10


def test_the_python_pages_examples_run(tmp_path):
    tools("simulate", "study", "--controls", 1, "--patients", 0, cwd=tmp_path)
    code = "\n".join(blocks(ROOT / "docs" / "python.md", "python"))
    assert "bold_file" in run(command=[sys.executable, "-c", code], cwd=tmp_path)


def test_commands_that_need_real_data_or_a_container_parse():
    lines = [
        line for page in PAGES for block in blocks(page, "text") for line in block.splitlines()
    ]
    calls = [
        m
        for line in lines
        if (m := re.search(r"(?:^|\s)bids-hopf(-tools|\.sif)? ((?!\.$|singularity).+)", line))
    ]
    assert len(calls) >= 8
    for call in calls:
        (tools_module if call[1] == "-tools" else parser).build_parser().parse_args(
            shlex.split(call[2])
        )


def test_the_demo_finds_its_planted_changes(tmp_path):
    from browser import opened

    said = tools("demo", tmp_path / "demo")
    assert said.count("was found") == 2 and "simulated" in said
    reports = re.findall(r"^  (\S+\.html)$", said, re.MULTILINE)
    assert len(reports) == 4 and "raw scan were found" in said
    assert (
        "Bayesian linear models of 24 controls, with age"
        in (tmp_path / "demo/human/results/logs/CITATION.md").read_text()
    )
    for report in reports:
        with opened(Path(report)) as page:
            assert not re.search(r"\b(nan|None)\b", page.inner_text("body"))


@pytest.mark.parametrize(
    ("script", "product"),
    [
        ("docs/make_options.py", "docs/options.md"),
        ("containers/make_descriptor.py", "containers/boutiques.json"),
    ],
)
def test_generated_files_match_the_parser(script, product):
    assert run(command=[sys.executable, str(ROOT / script)]) == (ROOT / product).read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_and_versions_agree():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"
    assert all(
        __version__ in (ROOT / name).read_text()
        for name in ("CITATION.cff", "Dockerfile", "CHANGELOG.md")
    )


@pytest.mark.parametrize("module", [fit, simulator])
def test_docstring_examples_run(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed
