// Unpacks and draws one metric at a time, so that a page with hundreds opens as fast as a page with one.
const metricChoice = document.getElementById("metric");
const section = document.getElementById("section");
const packedSections = document.querySelectorAll(".packed-section");

function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Plotly's own legend wraps badly on a phone, and takes its room from the chart.
function legendEntry({ name, type, mode, line, marker, fillcolor, opacity = 1 }) {
  const shape = fillcolor || type === "bar" ? "area" : mode === "markers" ? marker.symbol : line.dash;
  const style = `color: ${fillcolor ?? (marker ?? line).color}; opacity: ${opacity}`;
  return element("span", {}, element("i", { className: shape, style }), name);
}

// Plotly can't measure a hidden element, so a chart is drawn when it shows.
function drawVisible(figures) {
  const config = { responsive: true, displayModeBar: false };
  const hosts = [...section.querySelectorAll("[data-figure]")].filter((host) => host.offsetParent);
  return Promise.all(
    hosts.map((host) => {
      const { data, layout } = figures[host.dataset.figure];
      host.previousElementSibling.replaceChildren(...data.filter((trace) => trace.showlegend !== false).map(legendEntry));
      host.style.height = `${layout.height}px`;
      // Dragging must scroll the page on a phone.
      layout.xaxis.fixedrange = layout.yaxis.fixedrange = matchMedia("(pointer: coarse)").matches;
      return Plotly.newPlot(host, data, { ...layout, showlegend: false }, config);
    }),
  );
}

async function showMetric(n) {
  metricChoice.selectedIndex = n;
  section.ariaBusy = "true";
  const { html, figures, listings } = await unpack(packedSections[n]);
  if (n !== metricChoice.selectedIndex) return;
  section.querySelectorAll(".js-plotly-plot").forEach((host) => Plotly.purge(host));
  section.innerHTML = html;
  section.querySelectorAll("[data-listing]").forEach((host) => showListing(host, listings[host.dataset.listing]));
  document.getElementById("group")?.addEventListener("change", ({ target }) => {
    section.querySelectorAll(".group").forEach((group, own) => (group.hidden = own !== target.selectedIndex));
    drawVisible(figures);
  });
  await drawVisible(figures);
  section.ariaBusy = "false";
}

function metricOpener(n) {
  if (n >= packedSections.length) return null;
  return () => showMetric(n).then(() => document.getElementById("detail").scrollIntoView());
}

async function showPage() {
  const listings = await unpack(document.getElementById("listings"));
  for (const host of document.querySelectorAll("[data-listing]")) {
    showListing(host, listings[host.dataset.listing], host.id === "metrics" ? metricOpener : undefined);
  }
  metricChoice.addEventListener("change", () => showMetric(metricChoice.selectedIndex));
  await showMetric(0);
}

showPage();
