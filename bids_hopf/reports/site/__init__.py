"""The two pages that describe the whole study: the index and the quality page.

Both are made afresh from what is on disk, by one job at a time, so the last job to finish leaves
them right. A page is written before it is linked to, and its links go before it is removed.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_hopf.basics.files import exclusive
from bids_hopf.basics.progress import LOGGER
from bids_hopf.reports import addresses
from bids_hopf.reports.markup import is_our_page, write_page
from bids_hopf.reports.site.index import index_page
from bids_hopf.reports.site.quality import quality_page
from bids_hopf.reports.site.study import Study

_PAGES = {addresses.QUALITY: quality_page, addresses.INDEX: index_page}


@contextmanager
def adding_pages(output_dir: Path) -> Iterator[None]:
    """Write reports within this. Their link home works at once, and then the index lists them."""
    if not all((output_dir / address).exists() for address in _PAGES):
        _update(output_dir, create=True)
    yield
    _update(output_dir, create=True)
    LOGGER.info(f"To read the reports, open {output_dir / addresses.INDEX}")


def refresh(output_dir: Path, outdated: Collection[str] = ()) -> None:
    """Keep the pages right if there are any, and remove these participants' reports."""
    _update(output_dir, create=False, outdated=outdated)


def _update(output_dir: Path, create: bool, outdated: Collection[str] = ()) -> None:
    with exclusive(output_dir, "site", output_dir, output_dir / "group"):
        if create or any(is_our_page(output_dir / address) for address in _PAGES):
            _write_pages(Study.read(output_dir, outdated))
        for participant in outdated:
            (output_dir / addresses.participant_report(participant)).unlink(missing_ok=True)


def _write_pages(study: Study) -> None:
    people = study.links_to_people()
    for address, build in _PAGES.items():
        path = study.output_dir / address
        if path.exists() and not is_our_page(path):
            LOGGER.warning(f"{path} is your own file, and is left alone. Rename it to get ours.")
        else:
            write_page(study.output_dir, address, build(study), people)
