// The address holds the view and every choice in it, as in #experiments?metric=sales&q=banner.
function readAddress() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view: view || "overview", choices: Object.fromEntries(new URLSearchParams(query)) };
}

function addressOf(view, choices) {
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value !== "" && value !== null));
  return query.size ? `#${view}?${query}` : `#${view}`;
}

// Records choices that are already on show. Only those that are a step are undone by Back.
function noteChoices(changes, isStep = false) {
  const { view, choices } = readAddress();
  history[isStep ? "pushState" : "replaceState"]({ top: scrollY }, "", addressOf(view, { ...choices, ...changes }));
}

function pick(source, names) {
  return Object.fromEntries(names.map((name) => [name, source[name] ?? null]));
}
