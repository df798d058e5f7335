"use strict";

// A notebook's frame has no address of its own, so a plain link would load the notebook into it.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: "n" in cell.dataset ? parseFloat(cell.dataset.n) : cell.textContent };
  });
  // Blanks go last either way.
  keyed.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || sign * ((a.key > b.key) - (a.key < b.key)));
  body.replaceChildren(...keyed.map(({ row }) => row));
}

for (const heading of document.querySelectorAll("th")) {
  const table = heading.closest("table");
  const first = table.tBodies[0].rows[0]?.cells[heading.cellIndex];
  heading.classList.toggle("numeric", Boolean(first?.matches("[data-n]:not(.bars)")));
  if (table.matches(".sortable")) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
}
