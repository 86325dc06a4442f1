"""Progress: a bar on a terminal, and plain lines in the log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

LOGGER = logging.getLogger("bids_hopf")
_SECONDS_BETWEEN_LINES = 30
Item = TypeVar("Item")


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done."""
    from rich.console import Console
    from rich.progress import Progress

    LOGGER.info(description)
    done, last_line = 0, time.monotonic()
    shown = sys.stderr.isatty()
    # No refresh thread: worker processes are forked while the bar is up.
    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
    task = bar.add_task(description, total=total)

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        bar.update(task, completed=done, refresh=shown)
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            LOGGER.log(logging.DEBUG if shown else logging.INFO, f"{description}: {done}/{total}")
            last_line = time.monotonic()

    if shown:
        with bar:
            yield advance
    else:
        yield advance


def tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    with progress(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
