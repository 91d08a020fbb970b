// Reading out the cells of a heat map, and colouring the latent space.
const dataOf = (element) => JSON.parse(element.querySelector("script").textContent);

function heatmap(figure) {
  const { rows, columns, percents, counts } = dataOf(figure);
  const [scroller, cells, cursor, output] = [".scroller", ".cells", ".cursor", "output"].map(
    (selector) => figure.querySelector(selector),
  );
  const [rowNames, columnNames] = [".rows", ".columns"].map((name) => figure.querySelector(name));
  const size = Number(cells.dataset.size);
  let [x, y] = [0, 0];

  function point(column, row) {
    for (const name of figure.querySelectorAll(".current")) name.classList.remove("current");
    x = Math.max(0, Math.min(column, columns.length - 1));
    y = Math.max(0, Math.min(row, rows.length - 1));
    for (const name of [columnNames.children[x], rowNames.children[y]]) name.classList.add("current");
    cursor.setAttribute("transform", `translate(${x * size} ${y * size})`);
    cursor.setAttribute("visibility", "visible");
    const share = percents[y][x] < 0 ? "unknown" : `${percents[y][x]}%`;
    output.textContent = counts
      ? `True ${rows[y]}, predicted ${columns[x]}: ${counts[y][x].toLocaleString("en")} (${share})`
      : `${rows[y]}, ${columns[x]}: ${share}`;
  }

  for (const kind of ["pointermove", "pointerdown"]) {
    cells.addEventListener(kind, (event) => {
      const frame = cells.getBoundingClientRect();
      point(...[event.clientX - frame.x, event.clientY - frame.y].map((at) => Math.floor(at / size)));
    });
  }
  scroller.style.scrollPadding = `${columnNames.clientHeight}px 0 0 ${rowNames.clientWidth}px`;
  scroller.addEventListener("focus", () => point(x, y));
  scroller.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    point(x + step[0], y + step[1]);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

function latentSpace(section) {
  const colourings = dataOf(section);
  const [select, figure, cloud, legend] = ["select", "figure", ".cloud", ".legend"].map(
    (selector) => section.querySelector(selector),
  );
  const points = [...cloud.children];

  function colour() {
    const [kind, names, digits] = colourings[select.selectedIndex];
    figure.className = `card by-${kind}`;
    const places = [...digits].map((digit) => digit.charCodeAt(0) - "0".charCodeAt(0));
    points.forEach((point, i) => point.setAttribute("class", `k${places[i]}`));
    const groups = names.map((_, k) => points.filter((_, i) => places[i] === k));
    // The rarest kind of point is drawn last, where the others cannot hide it.
    cloud.append(...[...groups].sort((a, b) => b.length - a.length).flat());
    const entry = (group, k) =>
      Object.assign(document.createElement("span"), {
        className: `k${k}`,
        textContent: `${names[k]} (${group.length.toLocaleString("en")})`,
      });
    legend.replaceChildren(...groups.flatMap((group, k) => (group.length ? [entry(group, k)] : [])));
  }

  select.addEventListener("change", colour);
  document.addEventListener("attribute", (event) => {
    select.selectedIndex = event.detail;
    colour();
  });
  colour();
}

document.querySelectorAll(".heatmap").forEach(heatmap);
document.querySelectorAll("#latent").forEach(latentSpace);
