// The view of one experiment is drawn from the tables, since a page may hold a hundred thousand.
const nameOfArm = ({ variant, metric }) => (variant === "treatment" ? metric : `${metric}, variant ${variant}`);

// Returns the row of the estimate that is shown in detail, if the page has the experiment.
async function prepareExperiment(view, choices) {
  const effects = await Table.named("effects");
  const rows = effects.where(pick(choices, ["experiment_id"])).map((n) => effects.row(n));
  view.querySelector("[data-name]").append(shorten(choices.experiment_id ?? "No experiment"));
  if (!rows.length) {
    const cause = effects.length < effects.total ? "It may be among those that only tarelift__effects holds." : "";
    view.querySelectorAll(":not([data-name])").forEach((part) => part.remove());
    view.append(element("p", { className: "notice" }, `This page has no such experiment. ${cause}`));
    return undefined;
  }
  const agrees = (field) => (row) => row[field] === choices[field];
  const candidates = rows.some(agrees("metric")) ? rows.filter(agrees("metric")) : rows;
  const chosen = candidates.find(agrees("variant")) ?? candidates[0];
  const nMetrics = new Set(rows.map(({ metric }) => metric)).size;
  const facts = [chosen.team && `Team: ${chosen.team}`, chosen.date, nMetrics > 1 ? `${nMetrics} metrics` : `Metric: ${chosen.metric}`];
  view.querySelector("[data-about]").append(facts.filter(Boolean).join(" · "));
  fillMenu(view.querySelector("[data-estimates]"), rows, ["variant", "metric"], chosen, nameOfArm);
  return chosen;
}

// Each figure draws this estimate's rows of one table, and goes if there are none.
async function chartsOfExperiment(view, chosen) {
  const charts = [];
  for (const figure of view.querySelectorAll("[data-rows-of]")) {
    const { rowsOf } = figure.dataset;
    const table = await Table.named(rowsOf);
    const key = ["experiment_id", "metric", ...(rowsOf === "effects" ? [] : ["variant"])];
    const rows = table?.where(pick(chosen, key)).map((n) => table.row(n)) ?? [];
    const host = figure.querySelector("[data-charts]");
    const names = rows.map((row) => row.segment ?? (row.look_number ? (row.date ?? "") : row.variant));
    if (rows.length) charts.push([host, JSON.parse(host.dataset.charts)[Number(chosen.is_lift)], rows, names]);
    else figure.remove();
  }
  return charts;
}
