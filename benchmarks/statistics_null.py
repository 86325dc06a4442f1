"""How often the group tests reject when there is no effect.

python benchmarks/statistics_null.py designs [STUDIES]
python benchmarks/statistics_null.py normative [STUDIES]

Real studies are random draws from the controls of `abide`, under labels that mean nothing.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from common import load_cohort, show

from bids_hopf import NormativeModel, Regions, Scan
from bids_hopf.dynamics.fit import fit_hopf
from bids_hopf.measures.hopf import A
from bids_hopf.normative.scores import Scores
from bids_hopf.settings import Autoencoder
from bids_hopf.statistics.comparisons import Factor, Observations
from bids_hopf.statistics.components import Edges
from bids_hopf.statistics.contrasts import comparison_of
from bids_hopf.statistics.means import row_means
from bids_hopf.statistics.permutation import Resampling

REGIONS = 50
SOURCE, TARGET = np.triu_indices(25, 1)
# Parts of a run: four lengths, and the two halves.
PARTS = [(0, 1), (0, 0.85), (0, 0.7), (0, 0.55), (0, 0.5), (0.5, 1)]
FIRST_HALF = 4


def controls():
    """Those of the two largest sites, in an even sample of the regions."""
    scans, table, series = load_cohort("abide")
    scans = scans[scans.group == "control"]
    scans = scans[scans.site.isin(scans.site.value_counts().index[:2])]
    chosen = np.arange(0, len(table), len(table) // REGIONS)
    regions = Regions(table.name[chosen], table.network[chosen])
    return scans.reset_index(drop=True), regions, [series[i][:, chosen] for i in scans.index]


@dataclass
class Pool:
    people: pd.DataFrame
    time_s: np.ndarray  # (people, parts)
    values: np.ndarray  # (people, parts, regions and then edges)

    @classmethod
    def real(cls):
        people, _, series = controls()
        cut = [[one[int(a * len(one)) : int(b * len(one))] for a, b in PARTS] for one in series]
        values = np.array([[measures(part) for part in parts] for parts in cut])
        return cls(people, 2.0 * np.array([list(map(len, parts)) for parts in cut]), values)

    @classmethod
    def simulated(cls, size=4000):
        """Normal and correlated, with effects of site and age, and a bias in short scans."""
        rng = np.random.default_rng(0)
        people = pd.DataFrame({"site": np.arange(size) % 2, "age": rng.uniform(20, 60, size)})
        people["mean_fd"] = rng.lognormal(-2, 0.5, size)
        share = np.diff(PARTS)[:, 0]
        shape = size, len(PARTS), REGIONS + SOURCE.size
        trait = rng.standard_normal((size, 1, shape[2])) + rng.standard_normal((size, 1, 1)) / 2
        known = (people.site + people.age / 20).to_numpy()[:, None, None] - np.log(share)[:, None]
        values = known + trait + rng.standard_normal(shape) / np.sqrt(share)[:, None]
        return cls(people, np.tile(400 * share, (size, 1)), values)

    def draw(self, rng, *counts):
        """``counts`` people from each site."""
        sites = self.people.site.value_counts().index
        members = (np.flatnonzero(self.people.site == site) for site in sites)
        pairs = zip(members, counts, strict=False)
        return np.concatenate([rng.choice(own, count, replace=False) for own, count in pairs])

    def scans(self, person, part, session=""):
        about = self.people.iloc[person]
        observations = Observations(
            person=person.astype(str),
            site=about.site.to_numpy(dtype=str),
            session=np.broadcast_to(session, person.shape).astype(str),
            task=np.full(person.size, ""),
            covariates=about[["age", "mean_fd"]].to_numpy(),
            time_s=self.time_s[person, part],
        )
        return observations, self.values[person, part]


def measures(series):
    with np.errstate(invalid="ignore"):
        edges = np.arctanh(np.corrcoef(series.T)[SOURCE, TARGET])
    return np.r_[A.transform(fit_hopf(series, 2.0, input_band=None).a), edges]


def split(name, first, within=False):
    return Factor.of_levels(name, first, ~first, within)


def balanced(pool, rng):
    return *pool.scans(pool.draw(rng, 20, 20), 0), split("group", np.arange(40) % 2 == 0)


UNBALANCED = np.r_[np.arange(50) < 10, np.arange(50) < 40]


def unbalanced_sites(pool, rng):
    return *pool.scans(pool.draw(rng, 50, 50), 0), split("group", UNBALANCED)


def unequal_variances(pool, rng, ratio=2):
    """What age and motion explain in the whole pool is not stretched."""
    person, patient = pool.draw(rng, 50), np.arange(50) < 10
    observations, values = pool.scans(person, 0)
    if not hasattr(pool, "expected"):
        site = pool.people.site == pool.people.site[person[0]]
        design = np.column_stack([np.ones(len(site)), pool.people[["age", "mean_fd"]]])
        known = pd.DataFrame(pool.values[site, 0]).pipe(lambda own: own.fillna(own.mean()))
        pool.expected = design @ np.linalg.lstsq(design[site], known)[0]
    stretched = values + (ratio - 1) * (values - pool.expected[person]) * patient[:, None]
    return observations, stretched, split("group", patient)


def unequal_time(pool, rng):
    patient = np.arange(60) % 2 == 0
    return *pool.scans(pool.draw(rng, 30, 30), rng.integers(3, size=60) + patient), split(
        "group", patient
    )


def slope(pool, rng):
    observations, values = pool.scans(pool.draw(rng, 20, 20), 0)
    scale = observations.covariates[:, 0] / 10 + rng.exponential(size=40)
    return observations, values, Factor("scale", scale, two_levels=False)


def halves(pool, rng, people, missing):
    """Each person's halves in a random order. Some sessions, and regions, may be missing."""
    person, later = pool.draw(rng, people).repeat(2), np.arange(2 * people) % 2
    part = FIRST_HALF + (later + rng.integers(2, size=people).repeat(2)) % 2
    arm = np.arange(people).repeat(2) % 3 == 0
    kept = rng.random(person.size) >= missing * np.where(arm, 0.5, 1)
    observations, values = pool.scans(person[kept], part[kept], later[kept])
    values[rng.random(kept.sum()) < missing, :5] = np.nan
    return observations, values, split("session", later[kept] == 1, True), split("arm", arm[kept])


def paired(pool, rng, people=16, missing=0):
    observations, values, session, _ = halves(pool, rng, people, missing)
    return replace(observations, session=np.full(len(values), "")), values, session


def between_with_missing(pool, rng):
    observations, values, _, arm = halves(pool, rng, 45, 0.25)
    return observations, values, arm


def interaction(pool, rng):
    observations, *others = halves(pool, rng, 48, 0.2)
    return replace(observations, session=np.full(observations.person.size, "")), *others


DESIGNS = {
    "Balanced, 20 and 20": balanced,
    "Sites 40/10 and 10/40": unbalanced_sites,
    "10 and 40; the 10 have twice the SD": unequal_variances,
    "10 and 40; the 10 have half the SD": lambda pool, rng: unequal_variances(pool, rng, 0.5),
    "Unequal scan time": unequal_time,
    "Slope of a skewed scale": slope,
    "Paired, 16": paired,
    "Paired, missing sessions": lambda pool, rng: paired(pool, rng, 30, 0.2),
    "Between, missing sessions": between_with_missing,
    "Group by session, missing sessions": interaction,
}


def rejections(observations, values, *factors, seed):
    comparison, resampling = comparison_of(observations, *factors), Resampling(199, seed)
    regional, edgewise = values[:, :REGIONS], values[:, REGIONS:]
    whole = comparison.test(regional[:, 5:].mean(axis=1, keepdims=True), resampling)
    regions = comparison.test(regional, resampling)
    edges, components = comparison.test_edges(edgewise, resampling, Edges(SOURCE, TARGET, 2.5))
    return {
        "Whole brain": whole.p_value[0] <= 0.05,
        "A region": np.mean(regions.p_value <= 0.05),
        "An edge": np.mean(edges.p_value <= 0.05),
        "FWE, regions": (regions.p_fwe <= 0.05).any(),
        "FWE, edges": (edges.p_fwe <= 0.05).any(),
        "FWE, components": (components.p_fwe <= 0.05).any(),
    }


def designs(studies=1000):
    for title, pool in (("Real controls", Pool.real()), ("Simulated", Pool.simulated())):
        rows = {}
        for name, design in DESIGNS.items():
            rng = np.random.default_rng(0)
            found = [rejections(*design(pool, rng), seed=seed) for seed in range(studies)]
            rows[name] = 100 * pd.DataFrame(found).mean()
        show(f"{title}: % of {studies} studies with p <= 0.05", rows)


def normative_rejections(scans, regions, patient, seed):
    model = NormativeModel(regions, Autoencoder(no_autoencoder=True), seed=seed)
    model.fit([scan for scan, ill in zip(scans, patient, strict=True) if not ill])
    scored = model.score([scan for scan, ill in zip(scans, patient, strict=True) if ill])
    scores, people = Scores.join([model.controls, scored]), [s.participant_id for s in scans]
    scores = scores[pd.Index(scores.table.participant_id).get_indexer(people)]
    observations = replace(
        Observations.of_people(np.array([scan.site for scan in scans])),
        covariates=np.array([list(scan.covariates.values()) for scan in scans]),
        time_s=np.array([scan.paired_time_s for scan in scans]),
    )
    group = split("group", patient).among(~np.isin(people, model.set_aside))
    comparison, resampling = comparison_of(observations, group), Resampling(999, seed)
    single = {f"`{name}`": scores.table[name] for name in ("score", "baseline_z")}
    single["Mean `a_z`"] = row_means(scores.regional["a_z"])
    regional = {"FWE, `a_z`": scores.regional["a_z"], "FWE, `deviation`": scores.deviation}
    return {
        name: (comparison.test(np.c_[values], resampling).p_fwe <= 0.05).any()
        for name, values in (single | regional).items()
    }


def normative(studies=500):
    """The norms are fitted anew in every study, without the autoencoder."""
    people, regions, series = controls()
    pool = Pool(people, None, None)
    scans = [
        [
            Scan.from_series(
                one[: int(share * len(one))],
                row.tr,
                row.participant_id,
                site=row.site,
                covariates={"age": row.age, "mean_fd": row.mean_fd},
                hopf={"input_band": None},
            )
            for _, share in PARTS[:FIRST_HALF]
        ]
        for row, one in zip(people.itertuples(), series, strict=True)
    ]
    alternate = np.arange(60) % 2 == 0
    kinds = {
        "Balanced, 30 and 30": ((30, 30), alternate, lambda _: np.zeros(60, int)),
        "Sites 40/10 and 10/40": ((50, 50), UNBALANCED, lambda _: np.zeros(100, int)),
        "Unequal scan time": (
            (30, 30),
            alternate,
            lambda rng: rng.integers(3, size=60) + alternate,
        ),
        "Every patient has 30% less time": ((30, 30), alternate, lambda _: 2 * alternate),
    }
    for name, (counts, patient, parts) in kinds.items():
        rng, found = np.random.default_rng(0), []
        for seed in range(studies):
            drawn = [scans[i][j] for i, j in zip(pool.draw(rng, *counts), parts(rng), strict=True)]
            found.append(normative_rejections(drawn, regions, patient, seed))
        show(f"% of {studies} studies with p <= 0.05", {name: 100 * pd.DataFrame(found).mean()})


if __name__ == "__main__":
    {"designs": designs, "normative": normative}[sys.argv[1]](*map(int, sys.argv[2:]))
