"use strict";

// A notebook's frame has no address of its own, so a plain link would load the notebook into it.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.scrollIntoView();
    section.focus({ preventScroll: true }); // Tab goes on from there.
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
  if (table.matches(".wide")) {
    for (const row of table.tBodies[0].rows) row.cells[heading.cellIndex].dataset.label = heading.textContent;
  }
  if (table.matches(".sortable")) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
}

const paragraphs = JSON.parse(document.querySelector("#paragraphs").textContent);
const dialog = document.querySelector("dialog");

function showCode(button) {
  const code = button.dataset.code.split(" ").filter(Boolean).map((place) => paragraphs[place]).join("\n\n");
  dialog.querySelector("h3").textContent = button.closest("tr").cells[1].firstChild.textContent;
  dialog.querySelector(".note").textContent = button.dataset.note;
  dialog.querySelector("pre").textContent = code;
  dialog.querySelector(".code").hidden = !code;
  dialog.showModal();
}

// A notebook's frame may not use the clipboard API, but it may copy a selection.
function copyCode(button) {
  getSelection().selectAllChildren(button.closest(".code").querySelector("pre"));
  document.execCommand("copy");
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-code]")) showCode(target);
  if (target.matches("button.copy")) copyCode(target);
});
