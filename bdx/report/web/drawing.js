// What Plotly is given to draw, from a chart's arrays and the state of its viewer.

const INK = "#1c2430";
const CURSOR_COLOUR = "#c2185b";
const REFERENCE_COLOUR = "#9aa3b0";
const TRACE_COLOURS = ["#27476e", "#e07b00", "#2a9d5c", "#8e44ad", "#00939c", "#8c564b", "#d4419b", "#7a7a00"];
const MARGIN = { l: 66, r: 14, t: 4, b: 36 }; // in pixels, as the next six are
const DATE_MARGIN = 90;
const ROW_HEIGHT = 14; // of a label
const CHARACTER_WIDTH = 6.4;
const COLOUR_BAR_WIDTH = 62;
const LEAST_SPACING = 6; // Closer lines would hide the spectrum.
const LEAST_PEAK_HEIGHT = 8;
const MOST_LABELS = 12;
const MOST_HARMONICS = 30; // If more would be in view, the first few stand for them.
const FIRST_HARMONICS = 10;
const SIDEBANDS = [-2, -1, 1, 2];
const MOST_DECIBELS = 100; // from the top of a chart to its bottom

/** Plotly reads some tags and entities in its text, and a user's words must stay as they are. */
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function rounded(value, digits) {
  return Number.isFinite(value) ? String(Number(value.toPrecision(digits))).replace("-", "−") : "no value";
}

/** Return how an axis shows its values, under the viewer's choice of units. */
function scaleOf(axis, state) {
  if (axis.kind === "frequency" && state.inOrders) {
    const shaftHz = state.shaftHz;
    return { title: "orders of the shaft", shown: (hz) => hz / shaftHz, stored: (order) => order * shaftHz };
  }
  if (axis.kind === "amplitude" && state.inDecibels) {
    const shown = (amplitude) => 20 * Math.log10(Math.max(amplitude, 1e-38));
    return { title: axis.label ? `dB re 1 ${axis.label}` : "dB", shown, isDecibels: true };
  }
  if (axis.kind === "date") {
    const stored = (date) => (typeof date === "number" ? date : Date.parse(isoDate(date))) / 1000;
    const shown = (seconds) => new Date(1000 * seconds).toISOString().slice(0, -1);
    return { title: axis.label, type: "date", shown, stored };
  }
  const title = axis.label || (axis.kind === "amplitude" ? "amplitude" : "value");
  return { title: axis.quantity ? `${axis.quantity} (${title})` : title, shown: (value) => value, stored: (value) => value };
}

/** Plotly leaves out the parts of a time that are 0. */
function isoDate(text) {
  const [day, time = "00:00"] = text.split(/[ T]/);
  return `${day}T${time}Z`;
}

function axisLayout(scale, range) {
  return {
    title: { text: literal(scale.title), standoff: 4 },
    type: scale.type ?? "linear",
    range,
    automargin: false,
    zeroline: false,
    showline: true,
    linecolor: "#8892a0",
    gridcolor: "#edf0f4",
    ticks: "outside",
    ticklen: 3,
    exponentformat: "e",
    minexponent: 4,
  };
}

/** The rectangle in which a chart's values lie, and where each lies in it. */
class Sheet {
  constructor(chart, state, { width, height, range }) {
    this.x = scaleOf(chart.x, state);
    this.y = scaleOf(chart.y, state);
    this.range = range;
    this.margin = { ...MARGIN, r: chart.image ? COLOUR_BAR_WIDTH : MARGIN.r };
    if (chart.y.kind === "date") this.margin.l = DATE_MARGIN;
    if (chart.traces.some(({ name }) => name)) this.margin.t += ROW_HEIGHT + 8;
    this.size = { width, height };
    this.width = width - this.margin.l - this.margin.r;
    this.height = height - this.margin.t - this.margin.b;
  }

  has(x) {
    return x >= this.range[0] && x <= this.range[1];
  }

  leftOf(x) {
    return this.margin.l + ((x - this.range[0]) / (this.range[1] - this.range[0])) * this.width;
  }

  xAt(left) {
    return this.range[0] + ((left - this.margin.l) / this.width) * (this.range[1] - this.range[0]);
  }

  /** Return the distance from the top of a height in the axis's shown unit. */
  topOf(shown) {
    return this.margin.t + ((this.high - shown) / (this.high - this.low)) * this.height;
  }

  shownAt(top) {
    return this.high - ((top - this.margin.t) / this.height) * (this.high - this.low);
  }

  /** Fit the vertical axis to these shown values, and leave some pixels free above them. */
  fit(values, { fromZero, headroom }) {
    const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
    let [low, high] = [sorted[0] ?? 0, sorted.at(-1) ?? 0];
    if (this.y.isDecibels) low = Math.max(sorted[Math.floor(0.02 * sorted.length)] - 3, high - MOST_DECIBELS) || 0;
    else if (fromZero) low = 0;
    else low -= 0.04 * (high - low || Math.abs(high) || 1);
    this.low = low;
    this.high = low + ((high - low || 1) * this.height) / (this.height - headroom);
    if (!fromZero && sorted[0] === sorted.at(-1)) this.high = 2 * high - low;
  }
}

function curve(trace, places, sheet, colour) {
  const isSparse = places.length < sheet.width / 8 && !trace.is_reference;
  return {
    name: literal(trace.name),
    meta: "trace",
    x: places.map((place) => sheet.x.shown(trace.x[place])),
    y: places.map((place) => sheet.y.shown(trace.y[place])),
    mode: isSparse || !trace.step ? "lines+markers" : "lines",
    marker: { size: 4 },
    line: { color: trace.is_reference ? REFERENCE_COLOUR : colour, width: 1, simplify: false },
    showlegend: Boolean(trace.name),
  };
}

function heatmap(image, sheet) {
  return {
    type: "heatmap",
    x: Array.from(image.x, sheet.x.shown),
    y: Array.from(image.y, sheet.y.shown),
    z: image.rows,
    zmin: image.lowest,
    zmax: image.highest,
    colorscale: "Viridis",
    colorbar: { title: { text: literal(image.label), side: "right" }, thickness: 10, outlinewidth: 0, x: 1, xpad: 4, ypad: 0 },
  };
}

function uprights(xs, top, sheet, line) {
  return {
    x: xs.flatMap((x) => [sheet.x.shown(x), sheet.x.shown(x), null]),
    y: xs.flatMap(() => [sheet.low, sheet.shownAt(top), null]),
    mode: "lines",
    line,
  };
}

/** Return texts that are each centred on a place, in pixels. */
function texts(labels, sheet, colour) {
  return {
    x: labels.map(({ left }) => sheet.x.shown(sheet.xAt(left))),
    y: labels.map(({ top }) => sheet.shownAt(top)),
    text: labels.map(({ lines }) => lines.map(literal).join("<br>")),
    mode: "text",
    textfont: { color: colour, size: 11, shadow: "0 0 2px #fff, 0 0 2px #fff, 0 0 3px #fff" },
  };
}

/** Return a label whose lower edge is at `bottom`, moved sideways to lie within the sheet. */
function labelAt(lines, x, bottom, sheet) {
  const width = CHARACTER_WIDTH * Math.max(...lines.map((line) => line.length)) + 4;
  const height = ROW_HEIGHT * lines.length;
  const left = clamp(sheet.leftOf(x), sheet.margin.l + width / 2, sheet.margin.l + sheet.width - width / 2);
  return { lines, left, top: bottom - height / 2, width, height };
}

function withoutOverlaps(labels, most = Infinity) {
  const kept = [];
  for (const label of labels) {
    if (kept.length >= most) break;
    const overlaps = (other) =>
      2 * Math.abs(label.left - other.left) < label.width + other.width &&
      2 * Math.abs(label.top - other.top) < label.height + other.height;
    if (!kept.some(overlaps)) kept.push(label);
  }
  return kept;
}

/** Return the lines of a comb, and its labels, which have a row of their own. */
function combMarks(comb, row, sheet) {
  const first = Math.max(Math.floor(sheet.range[0] / comb.hz), 1);
  let last = Math.ceil(sheet.range[1] / comb.hz);
  const hasRoom = (spacing) => sheet.leftOf(spacing) - sheet.leftOf(0) >= LEAST_SPACING;
  if (!hasRoom(comb.hz)) last = 1;
  else if (last - first > MOST_HARMONICS && first < FIRST_HARMONICS) last = FIRST_HARMONICS;
  const numbers = Array.from({ length: Math.max(last - first + 1, 0) }, (_, place) => first + place);
  const inView = numbers.filter((number) => sheet.has(number * comb.hz));
  const bottom = sheet.margin.t + (row + 1) * ROW_HEIGHT;
  const labels = inView.map((number, place) => {
    const name = number === 1 ? comb.name : `${number}× ${comb.name}`;
    return labelAt([place === 0 ? name : `${number}×`], number * comb.hz, bottom, sheet);
  });
  const sides = hasRoom(comb.sidebandHz) ? SIDEBANDS : [];
  const sidebands = numbers.flatMap((number) => sides.map((side) => number * comb.hz + side * comb.sidebandHz));
  const line = { color: comb.colour, width: 1, dash: "5px,3px" };
  return [
    { ...uprights(inView.map((number) => number * comb.hz), bottom, sheet, line), meta: `comb ${comb.name}`, opacity: 0.75 },
    { ...uprights(sidebands.filter((x) => sheet.has(x)), bottom + 2 * ROW_HEIGHT, sheet, { ...line, dash: "1px,3px" }), meta: `sidebands ${comb.name}` },
    texts(withoutOverlaps(labels), sheet, comb.colour),
  ];
}

/** Return labels for the highest peaks in view that have room, and a dot on each one's top. */
function peakMarks(peaks, sheet) {
  const placed = peaks.map((peak) => ({ ...peak, left: sheet.leftOf(peak.x), top: sheet.topOf(sheet.y.shown(peak.y)) }));
  const visible = placed.filter(({ x, top }) => sheet.has(x) && top < sheet.topOf(sheet.low) - LEAST_PEAK_HEIGHT);
  const isClear = (label) =>
    visible.every(({ left, top }) => 2 * Math.abs(left - label.left) > label.width || top > label.peak.top - 3);
  const candidates = visible.slice(0, 10 * MOST_LABELS).flatMap((peak) => {
    const frequency = rounded(sheet.x.shown(peak.x), peak.x >= 1000 ? 5 : 4);
    // Where a name has no room, the frequency alone may.
    const wordings = peak.name ? [[peak.name, frequency], [frequency]] : [[frequency]];
    return wordings.map((lines) => ({ ...labelAt(lines, peak.x, peak.top - 2, sheet), peak }));
  });
  const labels = withoutOverlaps(candidates.filter(isClear), MOST_LABELS);
  const dots = {
    x: labels.map(({ peak }) => sheet.x.shown(peak.x)),
    y: labels.map(({ peak }) => sheet.y.shown(peak.y)),
    mode: "markers",
    marker: { size: 4, color: INK },
  };
  return [dots, { ...texts(labels, sheet, INK), meta: "peaks" }];
}

function limitMarks(limit, sheet) {
  const level = sheet.y.shown(limit.value);
  const line = { color: "#b01e1e", width: 1, dash: "5px,3px" };
  return [
    { x: sheet.range.map(sheet.x.shown), y: [level, level], mode: "lines", line, meta: "limit" },
    texts([labelAt([limit.name], sheet.range[0], sheet.topOf(level), sheet)], sheet, line.color),
  ];
}

/** Return Plotly's data and layout, and fit the sheet's vertical axis. */
function drawing(chart, sheet, { combs, cursor, peaks }) {
  const behind = [];
  const inFront = [];
  let yRange;
  if (chart.image) {
    behind.push(heatmap(chart.image, sheet));
    yRange = [chart.image.y[0], chart.image.y.at(-1)].map(sheet.y.shown);
  } else {
    const curves = chart.traces.map((trace, place) => {
      const places = visiblePlaces(trace, sheet.range, sheet.width);
      return curve(trace, places, sheet, TRACE_COLOURS[place % TRACE_COLOURS.length]);
    });
    const levels = [
      ...curves.flatMap(({ y }) => y),
      ...peaks.filter((peak) => sheet.has(peak.x)).map((peak) => sheet.y.shown(peak.y)),
      ...chart.limits.map((limit) => sheet.y.shown(limit.value)),
    ];
    const labelRows = peaks.some((peak) => peak.name) ? 2 : Math.sign(peaks.length + chart.limits.length);
    sheet.fit(levels, { fromZero: chart.y.kind === "amplitude", headroom: (combs.length + labelRows) * ROW_HEIGHT + 6 });
    yRange = [sheet.low, sheet.high];
    behind.push(...combs.flatMap((comb, row) => combMarks(comb, row, sheet)));
    if (cursor !== null && chart.x.kind !== "frequency") {
      behind.push(uprights([cursor], sheet.margin.t, sheet, { color: CURSOR_COLOUR, width: 1 }));
    }
    inFront.push(...curves, ...chart.limits.flatMap((limit) => limitMarks(limit, sheet)), ...peakMarks(peaks, sheet));
  }
  const layout = {
    ...sheet.size,
    margin: { ...sheet.margin, autoexpand: false },
    font: { family: "system-ui, sans-serif", size: 11, color: INK },
    xaxis: axisLayout(sheet.x, sheet.range.map(sheet.x.shown)),
    yaxis: { ...axisLayout(sheet.y, yRange), fixedrange: true },
    showlegend: chart.traces.some(({ name }) => name),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    hovermode: false,
    // A finger that drags must scroll the page. The buttons zoom then.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  return { data: [...behind, ...inFront].map((trace) => ({ showlegend: false, ...trace })), layout };
}
