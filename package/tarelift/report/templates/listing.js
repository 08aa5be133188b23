// A table to search, sort and page through. Text goes in as text nodes, never as HTML.
const PAGE_LENGTH = 12;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A cell is null, text, or [number to sort by, its wording, a second line].
// `opener(n)` may give an action for the first cell of row n.
function showListing(host, { columns, rows }, opener = () => null) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const all = rows.map((cells, n) => ({
    cells,
    open: opener(n),
    text: plain(cells.filter((cell) => typeof cell === "string").join("\n")),
  }));
  let found = all;
  let start = 0;
  let sorted = null;

  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table", oninput: find });
  const body = element("tbody");
  const position = element("span", { ariaLive: "polite" });
  const back = element("button", { onclick: () => turn(start - PAGE_LENGTH) }, "Previous");
  const next = element("button", { onclick: () => turn(start + PAGE_LENGTH) }, "Next");
  const headings = columns.map(({ title, isNumber }, n) =>
    element("th", { className: isNumber ? "number" : "", scope: "col" }, element("button", { onclick: () => sort(n) }, title)),
  );

  function sort(n) {
    const isDown = sorted === n ? headings[n].ariaSort === "ascending" : columns[n].isNumber;
    headings.forEach((heading) => (heading.ariaSort = null));
    headings[n].ariaSort = isDown ? "descending" : "ascending";
    sorted = n;
    const compare = columns[n].isNumber ? (a, b) => a[0] - b[0] : collator.compare;
    all.sort(({ cells: { [n]: a } }, { cells: { [n]: b } }) =>
      a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (isDown ? -1 : 1),
    );
    find();
  }

  function find() {
    const words = plain(search.value).split(/\s+/);
    found = all.filter(({ text }) => words.every((word) => text.includes(word)));
    turn(0);
  }

  function turn(to) {
    start = to;
    const shown = found.slice(start, start + PAGE_LENGTH);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...row.cells.map((cell, n) => drawCell(cell, n, row)))));
    const [first, last, total] = [start + 1, start + shown.length, found.length].map((n) => n.toLocaleString("en"));
    position.textContent = found.length ? `${first} to ${last} of ${total}` : "No row matches";
    back.disabled = start === 0;
    next.disabled = start + PAGE_LENGTH >= found.length;
  }

  function drawCell(cell, n, { open }) {
    if (columns[n].isNumber) {
      return element("td", { className: "number" }, cell?.[1] ?? "–", element("small", {}, cell?.[2] ?? ""));
    }
    const text = n === 0 && open ? element("button", { onclick: open }, cell) : (cell ?? "");
    return element("td", { className: cell?.length > 24 ? "long" : "" }, text);
  }

  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  host.replaceChildren(element("div", { className: "scrolls", tabIndex: 0 }, table));
  if (rows.length > PAGE_LENGTH) {
    host.prepend(search);
    host.append(element("p", { className: "pager" }, position, back, next));
  }
  turn(0);
}
