// A spreadsheet would run these as formulas, or read them as a number, date or flag that is spelt otherwise.
const CHANGED_BY_SPREADSHEETS = [
  /^(\s*[=+\-@]|['\t\r\n])/,
  /^(?![1-9]\d{0,10}$|0$)[\s(]*[$€£]?\.?\d[\d\s.,:/-]*(e[+-]?\d+|%|[ap]m)?[\s)]*$/i,
  /^(\d+[\s/-]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?<=\d.*|(?=.*\d))[\s\d,/-]*$/i,
  /^(true|false)$/i,
];

// A leading apostrophe keeps such text as text. Any text that starts with one gets another, so it can be undone.
function csvText(text) {
  const mark = CHANGED_BY_SPREADSHEETS.some((pattern) => pattern.test(text)) ? "'" : "";
  return `"${mark}${text.replaceAll('"', '""')}"`;
}

// Every field that holds anything, with plain numbers. The byte order mark tells Excel that it is UTF-8.
function download(name, table, rows) {
  const fields = Object.entries(table.fields).filter(([, { values }]) => values.length);
  const cell = ({ values, isText }, n) => (values[n] === null ? "" : isText ? csvText(values[n]) : values[n]);
  const lines = [fields.map(([field]) => field), ...rows.map((n) => fields.map(([, field]) => cell(field, n)))];
  const file = new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  const link = element("a", { href: URL.createObjectURL(file), download: `${name}.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
