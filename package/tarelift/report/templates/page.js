// Shows the view that the address names. views.html says what each one holds.
const main = document.querySelector("main");
const opening = element("template");
opening.content.append(...main.cloneNode(true).children);
opening.content.querySelector("noscript").remove();
let listings = [];
let nShown = 0;

const namesIn = (host) => host.dataset.by?.split(" ").filter(Boolean) ?? [];

// Each option is an object of choices. Picking one shows the same view with those in `names`.
function fillMenu(menu, options, names, current, describe) {
  const isCurrent = (option) => names.every((name) => option[name] === current[name]);
  const all = options.some(isCurrent) ? options : [current, ...options];
  menu.append(...all.map((option) => new Option(shorten(describe(option), 80), "", false, isCurrent(option))));
  menu.onchange = () => {
    noteChoices(pick(all[menu.selectedIndex], names), true);
    show("select");
  };
}

// A view with a menu starts on its first part.
function prepareMenu(menu, choices) {
  const names = namesIn(menu);
  const options = namesOfParts(menu.dataset.choose).map((own) => Object.fromEntries(own.map((name, n) => [names[n], name])));
  const current = options.find((option) => names.every((name) => (choices[name] ?? option[name]) === option[name])) ?? choices;
  const describe = (option) => names.map((name) => option[name]).filter((name, n) => !n || !["all", "treatment"].includes(name));
  if (names.every((name) => name in current)) fillMenu(menu, options, names, current, (option) => describe(option).join(" · "));
  else menu.parentElement.remove();
  return { ...choices, ...current };
}

// Builds the view out of sight, so that the page never shows a part of one.
async function build(name, given) {
  const view = (document.getElementById(`view-${name}`) ?? opening).content.cloneNode(true);
  const menu = view.querySelector("[data-choose]");
  let choices = menu ? prepareMenu(menu, given) : given;
  let chosen;
  if (name === "experiment") choices = chosen = await prepareExperiment(view, given);
  const tablesOnShow = [];
  for (const host of view.querySelectorAll("[data-listing]")) {
    const table = await Table.named(host.dataset.listing);
    // A choice that is still missing picks every row.
    const fixed = pick(choices, namesIn(host).filter((field) => field in choices));
    const { needs, without } = host.dataset;
    const rows = table?.where(fixed).filter((n) => !needs || table.value(needs, n) !== null);
    if (rows?.length) tablesOnShow.push(new Listing(host, table, rows, without ? without.split(" ") : Object.keys(fixed)));
    else host.remove();
  }
  for (const host of view.querySelectorAll("[data-part]")) {
    const html = await unpack(host.dataset.part, ...Object.values(pick(choices, namesIn(host))));
    if (html) host.innerHTML = html;
    if ("first" in host.dataset) host.querySelector("figure + figure")?.remove();
  }
  const own = chosen ? [[chosen], [chosen.experiment_id]] : [];
  const charts = [...view.querySelectorAll("[data-chart]")].map((host) => [host, JSON.parse(host.dataset.chart), ...own]);
  return { view, tablesOnShow, charts: [...charts, ...(chosen ? await chartsOfExperiment(view, chosen) : [])] };
}

// `focus` selects what the keyboard goes on from.
async function show(focus) {
  const turn = ++nShown;
  const { view: name, choices } = readAddress();
  const top = history.state?.top ?? 0;
  main.ariaBusy = "true";
  const { view, tablesOnShow, charts } = await build(name, choices);
  if (turn !== nShown) return;
  main.querySelectorAll(".js-plotly-plot").forEach((host) => Plotly.purge(host));
  main.replaceChildren(view);
  listings = tablesOnShow;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.dataset.views.split(" ").includes(name) ? "page" : null;
  const heading = Object.assign(main.querySelector("h1"), { tabIndex: -1 });
  document.title = `${heading.textContent} · Tarelift`;
  const drawn = charts.map((chart) => drawChart(...chart));
  if (focus) main.querySelector(focus)?.focus({ preventScroll: true });
  scrollTo(0, top);
  await Promise.all(drawn);
  if (turn === nShown) main.ariaBusy = "false";
}

// The browser would restore the place before the view that it belongs to is there.
history.scrollRestoration = "manual";
const notePlace = () => main.ariaBusy === "false" && history.replaceState({ top: scrollY }, "");
let scrolling;
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(notePlace, 100);
});
addEventListener("click", ({ target }) => target.closest("a[href^='#']") && notePlace());
addEventListener("hashchange", () => show("h1"));
addEventListener("keydown", (event) => {
  const search = main.querySelector("input");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});
for (const [moment, isPrinting] of Object.entries({ beforeprint: true, afterprint: false })) {
  addEventListener(moment, () => {
    listings.forEach((listing) => listing.draw(isPrinting));
    fitChartsToPaper(isPrinting);
  });
}
show();
