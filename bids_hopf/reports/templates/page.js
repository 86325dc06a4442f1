"use strict";

// Also of a bound, a percentage, and a value before its interval. NaN for words.
function numberIn(text) {
  return Number(text.replace(/^[≤<] |[%,]| \[.*/g, "").replace("−", "-"));
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cells = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: numberIn(text), missing: text === "n/a" };
  });
  const words = new Intl.Collator("en", { numeric: true });
  cells.sort((a, b) => {
    if (a.missing || b.missing) return a.missing - b.missing;
    const difference = a.number - b.number;
    return sign * (Number.isNaN(difference) ? words.compare(a.text, b.text) : difference);
  });
  body.replaceChildren(); // moving rows within a table is slow when it has thousands
  for (const { row } of cells) body.append(row);
}

for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
// A browser only opens a link to a local file, so the embedded copy is what gets saved.
for (const link of document.querySelectorAll("a.download")) {
  link.addEventListener("click", () => (link.href = link.closest("figure").querySelector("img").src));
}
// Other pages link to a participant by way of the index, which knows whether they have a report.
const wanted = document.getElementById(decodeURIComponent(location.hash.slice(1)));
if (wanted?.matches(".anchor:has(a)")) location.replace(wanted.querySelector("a").href);
