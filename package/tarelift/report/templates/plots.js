// Draws the charts that charts.py describes. Their greys come from the style sheet, so they follow the theme.
let plotlyLoaded;

function loadPlotly() {
  return (plotlyLoaded ??= unpack("plotly").then((code) => document.head.append(element("script", {}, code))));
}

// As `fill` in filling.py.
function fillChart({ data, layout, row_height = 0 }, rows, names) {
  const label = (name) => shorten(name, 60).replace(/[&<>$%]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const fields = rows.map((row, place) => ({ ...row, place, name: label(names[place]), tick: label(shorten(names[place], 21)) }));
  const cell = (row, { blank, less, plus }) => {
    if (Array.isArray(blank)) return blank.map((field) => row[field]);
    if (typeof row[blank] !== "number") return row[blank] ?? null;
    return less && typeof row[less] !== "number" ? null : row[blank] - (less ? row[less] : 0) + plus;
  };
  const filled = (part) => {
    if (part?.constructor !== Object) return part;
    if ("blank" in part) return fields.map((row) => cell(row, part));
    return Object.fromEntries(Object.entries(part).map(([key, value]) => [key, filled(value)]));
  };
  return {
    data: data.map(filled).filter(({ x, y }) => [x, y].every((values) => values.some((value) => value !== null))),
    layout: { ...filled(layout), height: layout.height + row_height * rows.length },
  };
}

// Plotly's own legend wraps badly on a phone, and takes its room from the chart.
function legendEntry({ name, type, mode, line, marker, fillcolor, opacity = 1 }) {
  const shape = fillcolor || type === "bar" ? "area" : mode === "markers" ? marker.symbol : line.dash;
  const style = `color: ${fillcolor ?? (marker ?? line).color}; opacity: ${opacity}`;
  return element("span", {}, element("i", { className: `mark-${shape}`, style }), name);
}

async function drawChart(host, chart, rows = [], names = []) {
  const { data, layout } = fillChart(chart, rows, names);
  host.before(element("p", { className: "legend" }, ...data.filter((trace) => trace.showlegend !== false).map(legendEntry)));
  host.classList.add("chart");
  host.style.height = `${layout.height}px`;
  await loadPlotly();
  if (!host.isConnected) return;
  // Dragging must scroll the page on a phone.
  layout.xaxis.fixedrange = layout.yaxis.fixedrange = matchMedia("(pointer: coarse)").matches;
  const clear = { paper_bgcolor: "transparent", plot_bgcolor: "transparent", showlegend: false };
  await Plotly.newPlot(host, data, { ...layout, ...clear }, { responsive: true, displayModeBar: false });
}

// Paper has another width, and there is no time to draw again. With a view box, the drawing scales to it.
function fitChartsToPaper(isPrinting) {
  for (const svg of document.querySelectorAll(".chart .main-svg")) {
    if (isPrinting) svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    else svg.removeAttribute("viewBox");
  }
}
