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

function shape(parent, tag, attributes, text) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function showProfile(row, data) {
  document.querySelector("#people .chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  const bytes = Uint8Array.from(atob(data.z[row.dataset.row]), (c) => c.charCodeAt(0));
  const z = [...new Int8Array(bytes.buffer)].map((value) => (value === -128 ? null : value / 10));
  const svg = document.getElementById("profile");
  const limit = Math.max(3, ...z.map(Math.abs));
  const step = 850 / z.length;
  const y = (value) => 105 - (95 * value) / limit;
  svg.replaceChildren();
  for (const level of [-2, 0, 2]) {
    shape(svg, "line", { x1: 40, x2: 890, y1: y(level), y2: y(level), stroke: "#c5ccd3" });
    shape(svg, "text", { x: 34, y: y(level) + 4, "font-size": 11, "text-anchor": "end" }, level);
  }
  z.forEach((value, i) => {
    if (value === null) return;
    const box = { x: 40 + i * step, y: y(Math.max(value, 0)), width: 0.85 * step };
    const fill = value > 0 ? "#d55e00" : "#0072b2";
    const bar = shape(svg, "rect", { ...box, height: Math.abs(y(value) - y(0)), fill });
    shape(bar, "title", {}, `${data.names[i]}: z = ${value}`);
  });
  for (const [name, start, end] of data.networks) {
    const x = 40 + start * step;
    shape(svg, "line", { x1: x, x2: x, y1: 5, y2: 205, stroke: "#e0e4e8" });
    const place = `translate(${40 + ((start + end) / 2) * step} 214) rotate(-20)`;
    shape(svg, "text", { transform: place, "font-size": 11, "text-anchor": "end" }, name);
  }
  const top = z.map((value, i) => [value, data.names[i]]).filter(([value]) => value !== null);
  top.sort((a, b) => Math.abs(b[0]) - Math.abs(a[0]));
  document.getElementById("profile-caption").textContent =
    `${row.cells[0].textContent}: ${data.measures[data.measure[row.dataset.row]]}. Largest: ` +
    top.slice(0, 3).map(([value, name]) => `${name} (${value})`).join(", ") + ".";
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

const people = document.getElementById("people");
if (people) {
  const data = JSON.parse(document.getElementById("profiles").textContent);
  [...people.tBodies[0].rows].forEach((row, number) => (row.dataset.row = number));
  for (const kind of ["click", "focusin"]) {
    people.tBodies[0].addEventListener(kind, (event) => showProfile(event.target.closest("tr"), data));
  }
  showProfile(people.tBodies[0].rows[0], data);
}
