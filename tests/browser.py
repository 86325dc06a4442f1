"""Opens a report in headless Chromium and checks what every report must do."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request",
            lambda request: (
                request.url == path.as_uri()
                or request.url.startswith("data:")
                or problems.append(request.url)
            ),
        )
        page.goto(path.as_uri())
        widths = page.eval_on_selector_all(
            "img", "images => images.map(image => image.naturalWidth)"
        )
        assert widths and all(widths)
        yield page
    assert not problems


def sorted_column(page, heading):
    """Clicks the first heading of this name, and gives the column's cells."""
    cell = page.locator("th").filter(has=page.get_by_role("button", name=heading)).first
    cell.click()
    return cell.evaluate(
        "th => [...th.closest('table').tBodies[0].rows].map(row => "
        "row.cells[th.cellIndex].textContent)"
    )
