"use strict";
const alphabet = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const numeric = heading.classList.contains("number");
  const compare = numeric ? (a, b) => a - b : alphabet.compare;
  const body = heading.closest("table").tBodies[0];
  const keyed = Array.from(body.rows, (row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: numeric ? cell.dataset.value : cell.textContent };
  });
  // Empty cells go last in either direction. Equal rows keep their order, so sorts can be nested.
  keyed.sort((a, b) => {
    if (!a.key || !b.key) return !a.key - !b.key;
    return ascending ? compare(a.key, b.key) : compare(b.key, a.key);
  });
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

for (const button of document.querySelectorAll("table.sortable th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
