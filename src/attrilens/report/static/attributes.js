// The table of attributes: sorting, filtering, and choosing the one that is shown in full.
function attributeTable(section) {
  const body = section.querySelector("tbody");
  const rows = [...body.rows];
  const details = section.querySelectorAll(".detail");
  const filter = section.querySelector("#filter");
  const verdict = section.querySelector("#verdict");
  const link = (row) => row.querySelector("a");
  const visible = () => [...body.rows].filter((row) => !row.hidden);
  let chosen = 0;

  // The table is one stop for the Tab key, however long it is.
  function placeTabStop() {
    const stop = rows[chosen].hidden ? visible()[0] : rows[chosen];
    for (const row of rows) link(row).tabIndex = row === stop ? 0 : -1;
  }

  function choose(number) {
    details[chosen].hidden = true;
    link(rows[chosen]).removeAttribute("aria-current");
    chosen = number;
    details[chosen].hidden = false;
    link(rows[chosen]).setAttribute("aria-current", "true");
    placeTabStop();
    document.dispatchEvent(new CustomEvent("attribute", { detail: chosen }));
  }

  function applyFilter() {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of rows) {
      row.hidden = !link(row).textContent.toLowerCase().includes(wanted) || !["", row.className].includes(verdict.value);
    }
    if (rows[chosen].hidden && visible().length) choose(Number(visible()[0].dataset.attribute));
    details[chosen].hidden = rows[chosen].hidden;
    section.querySelector("#no-match").hidden = visible().length > 0;
    placeTabStop();
  }

  function sortBy(header) {
    const column = header.cellIndex;
    const before = header.getAttribute("aria-sort");
    const sign = (before ? before === "descending" : column === 0) ? 1 : -1;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const value = (row) => row.cells[column].dataset.value;
    const byName = (a, b) =>
      sign * link(a).textContent.localeCompare(link(b).textContent, undefined, { numeric: true });
    // Rows with no figure go last in both directions.
    const byValue = (a, b) => !value(a) - !value(b) || sign * (value(a) - value(b));
    body.append(...[...rows].sort(column ? byValue : byName));
  }

  for (const control of [filter, verdict]) control.addEventListener("input", applyFilter);
  for (const header of section.querySelectorAll("thead th")) {
    header.addEventListener("click", () => sortBy(header));
  }
  document.addEventListener("click", (event) => {
    const source = event.target.closest("[data-attribute]");
    if (!source) return;
    event.preventDefault();
    choose(Number(source.dataset.attribute));
    if (!body.contains(source)) {
      filter.value = verdict.value = "";
      applyFilter();
      section.scrollIntoView();
    }
    link(rows[chosen]).focus();
  });
  body.addEventListener("keydown", (event) => {
    const shown = visible();
    const at = shown.indexOf(event.target.closest("tr"));
    const next = shown[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: shown.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    choose(Number(next.dataset.attribute));
    link(next).focus();
  });
  choose(0);
}

document.querySelectorAll("#attributes").forEach(attributeTable);
