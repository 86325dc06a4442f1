"""The report of ``--analysis compare``: a section for each measure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_hopf.basics.regions import WHOLE_BRAIN
from bids_hopf.errors import some
from bids_hopf.measures.measure import Measure
from bids_hopf.measures.registry import MEASURES
from bids_hopf.reports import compare_figures as figures
from bids_hopf.reports.brain import Brain
from bids_hopf.reports.drawing import Gallery
from bids_hopf.reports.methods.compare import adjusted_for, describe_question
from bids_hopf.reports.page import Listing, Picture, Section, interval
from bids_hopf.reports.wording import Wording, symbol_of, verdict
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.tests import CompareSummary

_TABLES = ("statistics", "means", "regions", "edges", "components")
_MOST_LISTED = 10
Part = str | Picture | Listing | None


def compare_report(
    results: FinishedResults, brain: Brain, gallery: Gallery
) -> tuple[list[str], list[Section]]:
    summary = results.summary.details(CompareSummary)
    tables = {name: results.table(name) for name in _TABLES if results.has(name)}
    findings, sections = [describe_question(summary), _scans(summary)], []
    for name in summary.measures:
        own = {table: rows[rows.measure == name] for table, rows in tables.items()}
        shown = _MeasureReport(MEASURES[name], own, summary, brain, gallery)
        findings.append(shown.finding())
        sections.append(Section(shown.title, MEASURES[name].meaning, *shown.parts()))
    findings += Wording(summary.permutations).floor(summary.n_a, summary.n_b)
    if len(summary.measures) > 1:
        findings.append(
            f"Each of the {len(summary.measures)} measures is corrected by itself. Nothing is "
            "corrected for having looked at several."
        )
    return findings, sections


def _scans(summary: CompareSummary) -> str:
    kinds = {"Sessions": summary.sessions, "Tasks": summary.tasks}
    scans = "".join(f"{kind}: {some(labels)}. " for kind, labels in kinds.items() if labels)
    return f"{scans}Adjusted for: {', '.join(adjusted_for(summary)) or 'nothing'}."


class _MeasureReport:
    """``tables`` holds this measure's rows."""

    def __init__(
        self,
        measure: Measure,
        tables: dict[str, pd.DataFrame],
        summary: CompareSummary,
        brain: Brain,
        gallery: Gallery,
    ) -> None:
        self.measure, self.tables, self.summary = measure, tables, summary
        self.brain, self.gallery, self.wording = brain, gallery, Wording(summary.permutations)
        self.symbol = symbol_of(summary.effect_type)
        same = measure.label.casefold().replace(" ", "") == measure.name.casefold()
        self.title = measure.label if same else f"{measure.label} ({measure.name})"

    def finding(self) -> str:
        scales = self.tables["statistics"].dropna(subset="p_value")
        text = f"{self.title}: "
        for row in scales[scales.scale == WHOLE_BRAIN].itertuples():
            moved = verdict(row.effect_size, row.p_value, *self._directions(), "no clear effect")
            text += f"{moved} over the whole brain ({self.wording.effect(row)}). "
        networks = scales[scales.scale != WHOLE_BRAIN]
        levels = {"networks": networks, "regions": self.tables.get("regions")}
        levels["edges"] = self.tables.get("edges")
        counts = [
            f"{(rows.p_fwe < ALPHA).sum()} of {rows.p_value.count()} {level}"
            for level, rows in levels.items()
            if rows is not None and rows.p_value.count()
        ]
        if counts:
            text += f"After family-wise correction: {', '.join(counts)}. "
        if self.measure.axis == "edge":
            components = self.tables["components"]
            for row in components[components.p_fwe < ALPHA].head(1).itertuples():
                text += f"A component of {row.n_edges} edges has {self.wording.p(row.p_fwe)}."
        return text.strip() if len(scales) or counts else text + "too few values for a test."

    def _directions(self) -> tuple[str, str]:
        first, *others = self.summary.factors
        if others:
            return "a positive interaction", "a negative interaction"
        if not first.levels:
            return f"rises with {first.column}", f"falls with {first.column}"
        a, b = first.levels
        return f"higher in {a} than in {b}", f"lower in {a} than in {b}"

    def parts(self) -> Iterator[Part]:
        scales = self.tables["statistics"]
        yield self.gallery.add(
            self.measure.name,
            figures.overview(self.tables["means"], scales, self.measure, self.summary),
            "Left: each participant's whole-brain mean, before any adjustment. Right: the effect "
            "with its 95% interval; a filled point has a family-wise p under 0.05.",
        )
        yield self._listing(scales, {"scale": "Scale"})
        if self.measure.axis != "global":
            yield from self._regions()
        if self.measure.axis == "edge":
            yield from self._edges()

    def _listing(self, rows: pd.DataFrame, keys: dict[str, str]) -> Listing:
        cell = self.wording.cell
        cells = [
            (
                *(row[key] for key in keys),
                interval(row.effect_size, row.ci_low, row.ci_high),
                cell(row.p_value),
                cell(row.p_fdr, row.p_value),
                cell(row.p_fwe),
            )
            for _, row in rows.iterrows()
        ]
        return Listing([*keys.values(), f"{self.symbol} [95%]", "p", "p (FDR)", "p (FWE)"], cells)

    def _strongest(self, level: str, keys: dict[str, str]) -> Iterator[Part]:
        rows = self.tables[level].dropna(subset="p_value")
        by_fwe, by_fdr = (rows[["p_fwe", "p_fdr"]] < ALPHA).sum()
        yield (
            f"Of {len(rows)} {level}, the family-wise correction keeps {by_fwe} and the false "
            f"discovery rate {by_fdr}. The strongest follow; having been picked, they overstate "
            f"their effects. All are in {level}.tsv."
        )
        rows = rows.assign(weakness=-rows.t.abs())
        yield self._listing(rows.nsmallest(_MOST_LISTED, ["p_fwe", "p_value", "weakness"]), keys)

    def _regions(self) -> Iterator[Part]:
        rows = self.tables["regions"]
        effect, passed = rows.effect_size.to_numpy(), (rows.p_fwe < ALPHA).to_numpy()
        maps = {f"Every region ({self.symbol})": effect}
        if passed.any():
            maps["Only those with a family-wise p under 0.05"] = np.where(passed, effect, 0)
        edges = " A region's value is the mean of its edges." if self.measure.axis == "edge" else ""
        yield self.gallery.add(
            f"{self.measure.name}_regions",
            self.brain.svg(maps, signed=True),
            f"The effect in each region.{edges} {self.brain.how}",
        )
        yield from self._strongest("regions", {"name": "Region", "network": "Network"})

    def _edges(self) -> Iterator[Part]:
        yield self.gallery.add(
            f"{self.measure.name}_edges",
            figures.matrices(
                self.tables["edges"], self.brain.atlas.regions, self.measure, self.symbol
            ),
            "The effect in each edge, with regions in order of their network."
            + (" A row is a target." if self.measure.directed else ""),
        )
        yield from self._strongest("edges", {"source": "Source", "target": "Target"})
        components = self.tables["components"].dropna(subset="p_fwe")
        if len(components):
            yield (
                f"Edges with |t| over {self.summary.edge_threshold:g} form these largest "
                "components. A small p shows an effect somewhere in a component, and not in each "
                "of its edges."
            )
        yield Listing(
            ["Component", "Edges", "With a positive effect", "p (FWE)"],
            [
                (row.component, row.n_edges, row.n_positive, self.wording.cell(row.p_fwe))
                for row in components.head(3).itertuples()
            ],
        )
