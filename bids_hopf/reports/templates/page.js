"use strict";

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  const words = new Intl.Collator("en", { numeric: true });
  rows.sort(([a], [b]) => {
    if (a === "n/a" || b === "n/a") return (a === "n/a") - (b === "n/a");
    const [x, y] = [a, b].map((text) => Number(text.replace(/^[≤<] |%| \[.*/g, "")));
    return sign * (Number.isNaN(x - y) ? words.compare(a, b) : x - y);
  });
  body.append(...rows.map(([, row]) => row));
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
