"""Which covariates an analysis adjusts for: those asked for, and those that it must not miss."""

from collections.abc import Collection, Sequence

from bids_hopf.basics.progress import LOGGER
from bids_hopf.basics.tables import column_key
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.confounding import imbalances
from bids_hopf.cohort.covariates import Covariates, collect, column_values, measured, sites_of
from bids_hopf.errors import InputError, some
from bids_hopf.settings import Group

# Each is looked for under these names, in this order.
_DEMOGRAPHICS = (("age", "age_at_scan", "age_years"), ("sex", "gender"))
_MOST_LEFT_OUT = 0.2  # the share of runs that a default may cost


def choose_covariates(
    cohort: Cohort,
    settings: Group,
    *,
    demographics: bool = False,
    exclude: Collection[str] = (),
    groups: Sequence[str | None] | None = None,
) -> tuple[Cohort, Covariates]:
    """The runs that have every covariate, and their values.

    Besides ``--covariates`` these are the column ``site``, head motion, and the TR where sites do
    not account for it.

    Parameters
    ----------
    demographics
        Whether age and sex are used when ``--covariates`` is not given.
    exclude
        Columns that are under study, and so are never adjusted for by default.
    groups
        Each run's group. If the groups differ in a default covariate that a few people lack,
        those people are left out. Otherwise they stay, and that covariate goes.
    """
    studied = set(map(column_key, exclude))

    def usable(name: str, values: Sequence[float | str | None], off: str) -> bool:
        return name not in studied and _worth_using(cohort, name, values, groups, off)

    site_column = settings.named_site_column
    if settings.site_column is None and cohort.column("site"):
        wanted = usable("site", sites_of(cohort, "site"), "--site-column none")
        site_column = "site" if wanted else None
    names = [column_key(name) for name in settings.named_covariates]
    defaults = {}
    if demographics and not settings.covariates:
        for spellings in _DEMOGRAPHICS:
            if found := next((name for name in spellings if cohort.column(name)), None):
                defaults[found] = "--covariates none"
    if not settings.no_motion_covariate and "mean_fd" not in names:
        defaults["mean_fd"] = "--no-motion-covariate"
    for name, off in defaults.items():
        try:
            values = column_values(cohort, name)
        except InputError as error:
            raise InputError(f"{error} To do without {name}, give {off}.") from None
        if usable(name, values, off):
            names.append(name)
    names = [name for name in dict.fromkeys(names) if name != column_key(site_column or "")]
    cohort, covariates = collect(cohort, names, site_column)
    protocols = set(zip(covariates.sites, measured(cohort, "tr"), strict=True))
    if len(protocols) > len(set(covariates.sites)) and "tr" not in {*names, *studied}:
        cohort, covariates = collect(cohort, [*names, "tr"], site_column)
    terms = [*covariates.names, site_column] if site_column else covariates.names
    LOGGER.info(f"Covariates: {', '.join(terms) or 'none'}")
    return cohort, covariates


def _worth_using(
    cohort: Cohort,
    name: str,
    values: Sequence[float | str | None],
    groups: Sequence[str | None] | None,
    off: str,
) -> bool:
    if len(set(values) - {None}) < 2:
        return False
    people = [record.participant_id for record in cohort.records]
    lacking = [person for person, value in zip(people, values, strict=True) if value is None]
    if not lacking:
        return True
    named = some(dict.fromkeys(lacking))
    few = len(lacking) <= _MOST_LEFT_OUT * len(values)
    if few and groups and any(imbalances(people, values, groups, g) for g in set(groups) if g):
        cohort.warn(
            f"The groups differ in {name}, so it is adjusted for, and {named} cannot be analysed "
            f"without it. Fill it in, or give {off}."
        )
        return True
    cohort.warn(f"There is no {name} for {named}, so it is not adjusted for. Fill it in to use it.")
    return False
