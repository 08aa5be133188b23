// A table to search, filter, sort, page through and download. Its state is in the address.
const MOST_PRINTED = 2000;
const collator = new Intl.Collator("en", { numeric: true });
const plainText = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

class Listing {
  // `all` are the rows that the view gives it. Only a view's main table has tools, and bare names in the address.
  constructor(host, table, all, without) {
    Object.assign(this, { table, all, without, name: host.dataset.listing, pageLength: Number(host.dataset.rows) });
    this.hasTools = "tools" in host.dataset;
    this.prefix = this.hasTools ? "" : `${host.dataset.needs || this.name}.`;
    this.columns = table.columns.filter((column) => (column.needs ?? "") === host.dataset.needs && this.isWorthShowing(column));
    this.across = this.columns.filter(({ isBelow }) => !isBelow);
    this.headings = this.across.map((column) => this.heading(column));
    this.body = element("table", {}, element("thead", {}, element("tr", {}, ...this.headings)));
    this.position = element("span", { ariaLive: "polite" });
    this.back = element("button", { onclick: () => this.change({ page: this.page - 1 }) }, "Previous");
    this.next = element("button", { onclick: () => this.change({ page: this.page + 1 }) }, "Next");
    const save = element("button", { onclick: () => download(this.name, table, this.found) }, "Download CSV");
    host.append(
      this.hasTools ? this.tools() : "",
      element("div", { className: "scrolls" }, this.body),
      element("p", { className: "pager" }, this.position, this.back, this.next, save),
    );
    if (table.length < table.total) {
      const held = `This page holds ${wordCount(table.length)} of ${wordCount(table.total)} rows, so some may be missing here.`;
      host.append(element("p", { className: "guide cut" }, `${held} All are in tarelift__${table.table}.`));
    }
    this.find();
  }

  choice(name) {
    return readAddress().choices[this.prefix + name] ?? "";
  }

  change(changes, isStep = false) {
    const named = Object.entries({ page: "", ...changes }).map(([name, value]) => [this.prefix + name, value]);
    noteChoices(Object.fromEntries(named), isStep);
    if ("page" in changes) this.draw();
    else this.find();
  }

  isWorthShowing({ fields, kind, isDull, stages }) {
    if (this.without.includes(fields[0])) return false;
    if (isDull && this.table.distinct(fields[0]).size < 2) return false;
    const needed = kind === "picture" ? Object.values(stages).flat() : [fields[0]];
    return this.all.some((n) => needed.some((field) => this.table.value(field, n) !== null));
  }

  heading({ title, kind, fields: [field] }) {
    // Numbers start with the largest, and text with the first.
    const [first, second] = kind in NUMBER_FORMATS ? [`-${field}`, field] : [field, `-${field}`];
    const onclick = () => this.change({ sort: this.choice("sort") === first ? second : first });
    const className = kind in NUMBER_FORMATS ? "number" : kind;
    return title ? element("th", { className, scope: "col" }, element("button", { onclick }, title)) : element("td");
  }

  tools() {
    const oninput = ({ target }) => this.change({ q: target.value });
    const search = element("input", { type: "search", placeholder: "Search (press /)", ariaLabel: "Search", oninput });
    search.value = this.choice("q");
    const menus = Object.entries(this.table.filters).map(([field, title]) => {
      const chosen = this.choice(field);
      const found = this.table.distinct(field);
      if (found.size < 2 && !chosen) return null;
      const names = [...found.add(chosen)].filter(Boolean);
      const options = (field === "metric" ? names : names.sort(collator.compare))
        .filter((name, n) => n < 1000 || name === chosen)
        .map((name) => new Option(shorten(name, 60), name, false, name === chosen));
      const onchange = ({ target }) => this.change({ [field]: target.value }, true);
      return element("label", {}, title, element("select", { name: field, onchange }, new Option("All", ""), ...options));
    });
    return element("div", { className: "tools" }, search, ...menus);
  }

  find() {
    const { table } = this;
    const filters = Object.keys(this.hasTools ? table.filters : {}).map((field) => [field, this.choice(field)]);
    this.found = table.where(Object.fromEntries(filters.filter(([, name]) => name)), this.all);
    const words = plainText(this.choice("q")).split(/\s+/).filter(Boolean);
    if (words.length) {
      const texts = Object.values(table.fields).filter(({ isCoded }) => isCoded);
      table.texts ??= table.where({}).map((n) => plainText(texts.map(({ values }) => values[n] ?? "").join("\n")));
      this.found = this.found.filter((n) => words.every((word) => table.texts[n].includes(word)));
    }
    const [, minus, field] = this.choice("sort").match(/^(-?)(.*)$/s);
    if (Object.hasOwn(table.fields, field)) {
      const { values, isCoded } = table.fields[field];
      const [compare, sign] = [isCoded ? collator.compare : (a, b) => a - b, minus ? -1 : 1];
      const order = (a = null, b = null) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b));
      this.found = this.found.toSorted((a, b) => order(values[a], values[b]));
    }
    this.across.forEach(({ title, fields }, n) => {
      this.headings[n].ariaSort = title && fields[0] === field ? (minus ? "descending" : "ascending") : null;
    });
    this.draw();
  }

  // On paper there is no next page to turn to.
  draw(isPrinting = false) {
    const { length } = this.found;
    const nPages = Math.max(Math.ceil(length / this.pageLength), 1);
    this.page = Math.min(Math.max(parseInt(this.choice("page")) || 1, 1), nPages);
    const start = isPrinting ? 0 : (this.page - 1) * this.pageLength;
    const rows = this.found.slice(start, start + (isPrinting ? MOST_PRINTED : this.pageLength)).map((n) => this.table.row(n));
    const spans = spansOfMetrics(this.columns, rows);
    this.body.replaceChildren(this.body.tHead, ...rows.map((row) => this.drawRow(row, spans)));
    const [first, last, total] = [start + 1, start + rows.length, length].map(wordCount);
    this.position.textContent = length ? (rows.length < length ? `${first} to ${last} of ${total}` : `${total} row${length > 1 ? "s" : ""}`) : "No row matches";
    // A disabled button would drop the keyboard's focus.
    this.back.ariaDisabled = this.page === 1;
    this.next.ariaDisabled = this.page === nPages;
    this.back.hidden = this.next.hidden = nPages === 1;
  }

  drawRow(row, spans) {
    const notes = this.columns.filter(({ isBelow, fields }) => isBelow && row[fields[0]]);
    return element(
      "tbody",
      {},
      element("tr", {}, ...this.across.map((column) => this.drawCell(column, row, spans))),
      ...notes.map(({ fields }) => element("tr", {}, element("td", { className: "note", colSpan: this.across.length }, row[fields[0]]))),
    );
  }

  drawCell(column, row, spans) {
    const { kind, fields, link, below } = column;
    if (kind === "picture") return element("td", { className: kind }, picture(column, row, spans.get(row.metric)));
    const [values, isNumber] = [fields.map((field) => row[field] ?? null), kind in NUMBER_FORMATS];
    let contents = isNumber ? [MISSING] : [];
    if (values[0] !== null) contents = (NUMBER_FORMATS[kind] ?? TEXT_FORMATS[kind])(values, row);
    if (link && values[0] !== null) contents = [element("a", { href: addressOf(link.view, pick(row, link.by)) }, ...contents)];
    const second = row[below] ? element("small", {}, ...TEXT_FORMATS.tag([shorten(row[below])])) : null;
    const isLong = [values[0], row[below]].some((text) => text?.length > 20);
    const cell = element("td", { className: `${isNumber ? "number" : kind} ${isLong ? "long" : ""}` }, ...contents, second);
    cell.dataset.title = column.title;
    return cell;
  }
}
