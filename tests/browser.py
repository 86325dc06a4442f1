"""Opens reports in headless Chromium, and checks what every report must do."""

import shutil
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag

import pytest


@contextmanager
def browsing():
    """A tab. It may log no error, and ask for nothing but local pages."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    problems = []

    def check(request):
        is_page = request.is_navigation_request() and request.url.startswith("file:")
        if not (is_page or request.url.startswith("data:")):
            problems.append(request.url)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", check)
        yield page
    assert not problems


def visit(page, path):
    """Gives the number of figures, all of which the browser could draw."""
    page.goto(path.as_uri())
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert all(widths), path
    return len(widths)


@contextmanager
def opened(path):
    with browsing() as page:
        assert visit(page, path)
        yield page


def sorted_column(page, heading):
    """Clicks the first heading of this name, and gives the column's cells."""
    cell = page.locator("th").filter(has=page.get_by_role("button", name=heading)).first
    cell.click()
    return cell.evaluate(
        "th => [...th.closest('table').tBodies[0].rows].map(row => "
        "row.cells[th.cellIndex].textContent)"
    )


def unprinted_rows(page, paper="A4"):
    """The rows of the page's tables, headings too, that its PDF does not hold whole."""
    import pypdfium2

    sheets = pypdfium2.PdfDocument(page.pdf(format=paper))
    printed = "".join(sheet.get_textpage().get_text_bounded() for sheet in sheets)
    # PDFium gives a hyphen at the end of a line as a mark of its own.
    printed = "".join(printed.replace("\x02", "-").replace("\ufffe", "-").split())
    rows = page.eval_on_selector_all("tr", "rows => rows.map(row => row.textContent)")
    assert rows
    return [row for row in rows if "".join(row.split()) not in printed]


class _Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.targets, self.anchors = set(), {""}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.anchors.add(attributes.get("id"))
        if tag == "a":
            self.targets.add(attributes["href"])


def crawl(out):
    """The pages that links lead to from the index. Every link's file and anchor must exist."""
    pages = {out / "index.html": _Links(out / "index.html")}
    waiting = list(pages)
    for source in waiting:
        for link in pages[source].targets:
            file, anchor = map(unquote, urldefrag(link))
            target = (source.parent / file).resolve() if file else source
            assert target.is_file() and target.is_relative_to(out), (source, link)
            if target.suffix == ".html":
                if target not in pages:
                    pages[target] = _Links(target)
                    waiting.append(target)
                assert anchor in pages[target].anchors, (source, link)
    return set(pages)
