// An interactive plot of results that the book has computed. See `widgets.render_interactive_plot`.
addEventListener("DOMContentLoaded", () => {
  const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
  const WIDTH = 380;
  const HEIGHT = 270;
  const MARGIN = { left: 52, right: 12, top: 32, bottom: 48 };
  const PLOT_WIDTH = WIDTH - MARGIN.left - MARGIN.right;
  const PLOT_HEIGHT = HEIGHT - MARGIN.top - MARGIN.bottom;
  const PLOT_BOTTOM = HEIGHT - MARGIN.bottom;
  const NUMERIC_X_TICKS = [0, 50, 100, 150, 200, 250];
  const Y_INTERVAL_COUNT = 4;
  const LEGEND_ENTRY_WIDTH = 150;
  const COLOURS = ["#0072B2", "#D55E00"];

  /** Return the distinct values of `column` in `rows`, in order of first occurrence. */
  function getUniqueValues(rows, column) {
    return [...new Set(rows.map((row) => row[column]))];
  }

  function appendShape(svg, tag, attributes, text = "") {
    const element = document.createElementNS(SVG_NAMESPACE, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    svg.append(element);
  }

  function appendLabel(svg, x, y, text, attributes = {}) {
    appendShape(svg, "text", { x, y, "text-anchor": "middle", ...attributes }, text);
  }

  /** Return the x ticks, and functions from data values to SVG coordinates, for `rows`. */
  function createAxes(spec, rows) {
    const xValues = getUniqueValues(rows, spec.x);
    const isNumeric = typeof xValues[0] === "number";
    const xMax = Math.max(...spec.rows.map((row) => row[spec.x]));
    const [yMin, yMax] = spec.limits;
    return {
      isNumeric,
      xTicks: isNumeric ? NUMERIC_X_TICKS.filter((tick) => tick <= xMax) : xValues,
      scaleX(value) {
        const share = isNumeric ? value / xMax : (xValues.indexOf(value) + 0.5) / xValues.length;
        return MARGIN.left + PLOT_WIDTH * share;
      },
      scaleY(value) {
        return PLOT_BOTTOM - (PLOT_HEIGHT * (value - yMin)) / (yMax - yMin);
      },
    };
  }

  function drawAxes(svg, spec, axes) {
    const [yMin, yMax] = spec.limits;
    for (let index = 0; index <= Y_INTERVAL_COUNT; index++) {
      const tick = yMin + ((yMax - yMin) * index) / Y_INTERVAL_COUNT;
      const y = axes.scaleY(tick);
      const stroke = tick === spec.chance ? "#000" : "#ddd";
      appendShape(svg, "path", { d: `M${MARGIN.left} ${y}H${WIDTH - MARGIN.right}`, stroke });
      appendLabel(svg, MARGIN.left - 5, y + 4, tick, { "text-anchor": "end" });
    }
    for (const tick of axes.xTicks) appendLabel(svg, axes.scaleX(tick), PLOT_BOTTOM + 18, tick);
    appendLabel(svg, (MARGIN.left + WIDTH) / 2, HEIGHT - 8, spec.across ?? "");
    appendLabel(svg, -(PLOT_BOTTOM + MARGIN.top) / 2, 14, spec.label, { transform: "rotate(-90)" });
  }

  /** Draw the line, error bars and legend entry of `series`, which has position `index`. */
  function drawSeries(svg, spec, axes, series, index) {
    const colour = COLOURS[index];
    const lineStyle = {
      stroke: colour,
      fill: "none",
      "stroke-width": 2,
      "stroke-dasharray": index === 0 ? "none" : "6 3",
    };
    const points = series.rows.map((row) => `${axes.scaleX(row[spec.x])},${axes.scaleY(row.ours)}`);
    appendShape(svg, "polyline", { points: points.join(" "), ...lineStyle });
    for (const row of series.rows) {
      const x = axes.scaleX(row[spec.x]);
      const yLow = axes.scaleY(row.low ?? row.ours);
      const yHigh = axes.scaleY(row.high ?? row.ours);
      appendShape(svg, "path", { d: `M${x} ${yLow}V${yHigh}`, stroke: colour });
      appendShape(svg, "circle", { cx: x, cy: axes.scaleY(row.ours), r: 3, fill: colour });
    }
    const legendX = MARGIN.left + LEGEND_ENTRY_WIDTH * index;
    appendShape(svg, "path", { d: `M${legendX} 14h24`, ...lineStyle });
    appendLabel(svg, legendX + 30, 18, series.name, { "text-anchor": "start" });
  }

  /** Return a sentence with the values of `series`: only the last one on a numeric axis. */
  function describeSeries(spec, axes, series) {
    const [, yMax] = spec.limits;
    const digits = yMax > 1 ? 0 : 2;
    const values = axes.isNumeric
      ? [`${series.rows.at(-1).ours.toFixed(digits)} at the end`]
      : series.rows.map((row) => `${row.ours.toFixed(digits)} ${row[spec.x]}`);
    return `${series.name}: ${values.join(", ")}.`;
  }

  /** Return the plot of `rows` as an SVG element, and its text alternative. */
  function renderPlot(spec, rows) {
    const svg = document.createElementNS(SVG_NAMESPACE, "svg");
    svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
    svg.setAttribute("aria-hidden", "true"); // the description has the same content
    const axes = createAxes(spec, rows);
    drawAxes(svg, spec, axes);
    const sentences = [];
    for (const [index, name] of getUniqueValues(rows, spec.series).entries()) {
      const series = { name, rows: rows.filter((row) => row[spec.series] === name) };
      drawSeries(svg, spec, axes, series, index);
      sentences.push(describeSeries(spec, axes, series));
    }
    return { svg, description: `${spec.label}. ${sentences.join(" ")} Bars are 95% intervals.` };
  }

  /** Parse the value of `data-knobs`, and add `rows`: its table as an object per row. */
  function parseSpec(json) {
    const spec = JSON.parse(json);
    const rows = spec.data.map((cells) =>
      Object.fromEntries(spec.columns.map((column, index) => [column, cells[index]])),
    );
    return { ...spec, rows };
  }

  function createSelect(spec, column) {
    const select = document.createElement("select");
    select.name = column;
    for (const value of getUniqueValues(spec.rows, column)) {
      select.add(new Option(value, value, false, value === spec.start[column]));
    }
    return select;
  }

  function initializeWidget(container) {
    const spec = parseSpec(container.dataset.knobs);
    const selects = spec.controls.map((column) => createSelect(spec, column));
    const plotElement = document.createElement("div");
    const descriptionElement = document.createElement("p");
    descriptionElement.setAttribute("aria-live", "polite");

    function updatePlot() {
      const isSelected = (row) => selects.every(({ name, value }) => String(row[name]) === value);
      const { svg, description } = renderPlot(spec, spec.rows.filter(isSelected));
      plotElement.replaceChildren(svg);
      descriptionElement.textContent = description;
    }

    for (const select of selects) {
      select.onchange = updatePlot;
      const label = document.createElement("label");
      label.append(select.name, select);
      container.append(label);
    }
    container.append(plotElement, descriptionElement);
    updatePlot();
  }

  for (const container of document.querySelectorAll(".wordcues-knobs")) initializeWidget(container);
});
