// What the page holds is compressed, and is unpacked only when a view needs it.
const packed = new Map(
  [...document.querySelectorAll("script[data-key]")].map((script) => [JSON.stringify(JSON.parse(script.dataset.key)), script]),
);
const tables = new Map();

// Undefined if the page has no such thing.
async function unpack(...key) {
  const text = packed.get(JSON.stringify(key))?.textContent;
  if (text === undefined) return undefined;
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// The names that pick out each part of a kind.
function namesOfParts(kind) {
  return [...packed.keys()].map((key) => JSON.parse(key)).flatMap(([own, ...names]) => (own === kind ? [names] : []));
}

// A table keeps its fields as columns. Its rows are known by their numbers.
class Table {
  constructor(content) {
    Object.assign(this, content);
    for (const field of Object.values(this.fields).filter(({ isCoded }) => isCoded)) {
      const seen = [];
      field.values = field.values.map((value) => {
        if (typeof value === "string") seen.push(value);
        return typeof value === "number" ? seen[value] : value;
      });
    }
  }

  static async named(name) {
    if (!tables.has(name)) tables.set(name, unpack("table", name).then((text) => text && new Table(JSON.parse(text))));
    return tables.get(name);
  }

  value(field, n) {
    return this.fields[field]?.values[n] ?? null;
  }

  row(n) {
    return Object.fromEntries(Object.keys(this.fields).map((field) => [field, this.value(field, n)]));
  }

  // Totals call a missing team or period unknown.
  where(choices, rows = Array.from({ length: this.length }, (_, n) => n)) {
    const wanted = Object.entries(choices);
    return wanted.length ? rows.filter((n) => wanted.every(([field, name]) => (this.value(field, n) ?? "unknown") === name)) : rows;
  }

  distinct(field, rows) {
    const { values } = this.fields[field];
    return new Set(rows ? rows.map((n) => values[n] ?? null) : values);
  }
}

// Text goes in as text nodes, never as HTML.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}
