// Display a table that overflows its container as a list of rows, so that no column is hidden.
window.wordcuesFitTables = () => {
  for (const table of document.querySelectorAll("table:has(thead)")) {
    table.classList.remove("wordcues-stacked");
    const availableWidth = table.parentElement.clientWidth;
    const tableWidth = Math.max(table.offsetWidth, table.scrollWidth);
    if (availableWidth === 0 || tableWidth <= availableWidth + 1) continue;
    const columnNames = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    for (const cell of table.querySelectorAll("tbody :is(th, td)")) {
      const columnName = columnNames[cell.cellIndex];
      if (columnName) cell.dataset.column = columnName;
    }
    table.classList.add("wordcues-stacked");
  }
};
for (const eventType of ["DOMContentLoaded", "load", "resize"]) {
  addEventListener(eventType, wordcuesFitTables);
}
document.addEventListener("toggle", wordcuesFitTables, true);
document.head.insertAdjacentHTML("beforeend", `<style>
.wordcues-stacked, .wordcues-stacked tbody { display: block !important; width: auto !important; }
.wordcues-stacked thead { display: none; }
.wordcues-stacked tbody tr { display: flex; flex-wrap: wrap; border-top: 1px solid #888; padding: 0.3rem 0; }
.wordcues-stacked tbody :is(th, td) {
  border: 0 !important; max-width: 100%; overflow-wrap: anywhere; padding: 0.1rem 0.8rem 0.1rem 0 !important;
  text-align: left !important;
}
.wordcues-stacked td:empty { display: none; }
.wordcues-stacked td p { display: inline; }
.wordcues-stacked [data-column]::before { content: attr(data-column) ": "; font-weight: 600; }
</style>`);
