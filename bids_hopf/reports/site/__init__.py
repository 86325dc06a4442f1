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


@contextmanager
def adding_pages(output_dir: Path) -> Iterator[None]:
    """Write reports within this. Their link home works at once, and then the index lists them."""
    if not (output_dir / addresses.INDEX).exists():
        _update(output_dir, create=True)
    yield
    _update(output_dir, create=True)


def refresh(output_dir: Path, outdated: Collection[str] = ()) -> None:
    """Keep the pages right if there are any, and remove these participants' reports."""
    _update(output_dir, create=False, outdated=outdated)


def _update(output_dir: Path, create: bool, outdated: Collection[str] = ()) -> None:
    with exclusive(output_dir, "site", output_dir, output_dir / "group"):
        if create or (output_dir / addresses.QUALITY).exists() or _has_index(output_dir):
            study = Study.read(output_dir, outdated)
            people = study.links_to_people()
            for address, build in (
                (addresses.QUALITY, quality_page),
                (addresses.INDEX, index_page),
            ):
                path = output_dir / address
                if not path.exists() or is_our_page(path):
                    write_page(output_dir, address, build(study), people)
                else:
                    LOGGER.warning(f"{path} is not ours, and is left alone. Rename it to get ours.")
        for participant in outdated:
            (output_dir / addresses.participant_report(participant)).unlink(missing_ok=True)


def _has_index(output_dir: Path) -> bool:
    return is_our_page(output_dir / addresses.INDEX)
