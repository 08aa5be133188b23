// Cells of the tables. Numbers are worded as wording.py words them.
const MISSING = "–";

function wordNumber(value, isLift = false, isSigned = true, beside = 0) {
  if (value === null) return MISSING;
  const scale = isLift ? 100 : 1;
  const shown = Number((value * scale).toPrecision(3));
  const [size, largest] = [Math.abs(shown), Math.max(Math.abs(shown), Math.abs(beside) * scale)];
  let digits = size.toExponential(2).replace(/e([+-])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`);
  if (size && largest >= 1e-6 && largest < 1e12) {
    const decimals = Math.min(2 - Math.floor(Math.log10(size)), 3 - Math.floor(Math.log10(largest)));
    digits = size.toFixed(Math.max(decimals, 0)).replace(/^\d+/, (whole) => wordCount(Number(whole)));
  }
  const text = parseFloat(digits) === 0 ? "0" : (shown < 0 ? "-" : isSigned ? "+" : "") + digits;
  return text.replaceAll("-", "−") + (isLift ? "%" : "");
}

function wordShare(value) {
  return value > 0 && value <= 0.005 ? "<1%" : value >= 0.995 && value < 1 ? ">99%" : `${Math.round(100 * value)}%`;
}

const wordCount = new Intl.NumberFormat("en").format;

function shorten(name, longest = 200) {
  const kept = (longest - 1) >> 1;
  return name.length <= longest ? name : `${name.slice(0, kept)}…${name.slice(-kept)}`;
}

function withInterval([value, lower = null, upper = null], isLift, isSigned) {
  const ends = [wordNumber(lower, isLift, isSigned, upper), "to", wordNumber(upper, isLift, isSigned, lower)];
  return [wordNumber(value, isLift, isSigned), lower === null ? null : element("small", {}, ends.join(" "))];
}

// Each takes the values of its column's fields, the first of which is not null, and gives the cell's contents.
const TEXT_FORMATS = {
  name: ([text]) => [shorten(text)],
  prose: ([text]) => [shorten(text, 600)],
  date: ([text]) => [text],
  tag: ([text]) => [element("span", { className: `tag is-${text.replaceAll(/\W/g, "-")}` }, text)],
};
const NUMBER_FORMATS = {
  effect: (values, row) => withInterval(values, row.is_lift, true),
  size: (values, row) => withInterval(values, row.is_lift, false),
  plain: (values) => withInterval(values, false, false),
  share: ([value]) => [wordShare(value)],
  // A probability of exactly 0 or 1 is only rounding.
  chance: ([value]) => [wordShare(Math.min(Math.max(value, 0.001), 0.999))],
  count: ([value]) => [wordCount(value)],
  ordinal: ([value]) => [String(value)],
  multiple: ([value]) => [`${Number(value.toPrecision(3))}×`],
};

// The span of each metric's pictures among these rows. Where metrics mix, zero stays in the middle.
function spansOfMetrics(columns, rows) {
  const fields = columns.flatMap(({ stages = {} }) => Object.values(stages).flat());
  const byMetric = [...Map.groupBy(rows, ({ metric }) => metric)];
  return new Map(
    byMetric.map(([metric, own]) => {
      const values = own.flatMap((row) => fields.map((field) => row[field] ?? 0));
      const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
      return [metric, byMetric.length > 1 ? [Math.min(low, -high), Math.max(high, -low)] : [low, high]];
    }),
  );
}

// A row's intervals, beside zero.
function picture({ stages }, row, [low, high]) {
  const place = (value) => `${4 + (92 * (value - low)) / (high - low || 1)}%`;
  const shape = (tag, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
    made.append(...children);
    return made;
  };
  const drawn = Object.entries(stages).filter(([, [middle]]) => typeof row[middle] === "number");
  const marks = drawn.map(([colour, fields], n) => {
    const [x, x1 = x, x2 = x] = fields.map((field) => place(row[field] ?? row[fields[0]]));
    const y = 17 + 10 * (n - (drawn.length - 1) / 2);
    return shape("g", { class: colour }, shape("line", { x1, x2, y1: y, y2: y }), shape("circle", { cx: x, cy: y, r: 2.5 }));
  });
  return shape("svg", { height: 34, "aria-hidden": true }, shape("line", { x1: place(0), x2: place(0), y2: 34 }), ...marks);
}
