// One chart on the page: its zoom and its cursor.

const PLOTLY_CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisRangeEntryBoxes: false };
const SNAP_PIXELS = 7; // The cursor goes to the highest point this near.
const CLICK_PIXELS = 4; // A pointer that moves further is dragging.
const DOUBLE_CLICK_MS = 500;
const LEAST_SPAN = 8; // points

class ChartBox {
  /** `chart` has unpacked arrays. `viewer` holds the state that all its charts share. */
  constructor(viewer, chart, heading) {
    this.viewer = viewer;
    this.chart = chart;
    this.element = viewer.element.querySelector("template").content.firstElementChild.cloneNode(true);
    this.find("h3").textContent = heading;
    this.find(".frame").setAttribute("aria-label", heading);
    this.trace = chart.traces[0];
    this.isSpectrum = chart.x.kind === "frequency" && !chart.image;
    // A cursor is shared by all the charts that have the same axis.
    this.axis = `${chart.x.kind} ${chart.x.label}`;
    this.peaks = this.isSpectrum ? peaksOf(this.trace, chart.names) : [];
    const xs = (chart.image ? [chart.image] : chart.traces).map(({ x }) => x).filter((x) => x.length);
    this.extent = [Math.min(...xs.map((x) => x[0])), Math.max(...xs.map((x) => x.at(-1)))];
    if (!(this.extent[1] > this.extent[0])) this.extent = [(xs[0]?.[0] ?? 0) - 1, (xs[0]?.[0] ?? 0) + 1];
    this.listen();
  }

  find(selector) {
    return this.element.querySelector(selector);
  }

  get range() {
    return this.viewer.ranges.get(this.chart.title) ?? this.extent;
  }

  get cursor() {
    return this.viewer.cursors.get(this.axis) ?? null;
  }

  listen() {
    const frame = this.find(".frame");
    const pointOf = (event) => {
      const { left, top } = frame.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    frame.addEventListener("pointermove", (event) => this.hover(...pointOf(event)));
    frame.addEventListener("pointerleave", () => this.hover(-1, -1));
    frame.addEventListener("keydown", (event) => this.press(event));
    // Plotly covers the page while a button is down, so the browser reports no click on the chart.
    frame.addEventListener("pointerdown", (down) => {
      const done = new AbortController();
      const release = (up) => {
        done.abort();
        const isClick = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < CLICK_PIXELS;
        if (isClick && down.button === 0) this.click(...pointOf(up), up.timeStamp);
      };
      addEventListener("pointerup", release, { signal: done.signal });
      addEventListener("pointercancel", () => done.abort(), { signal: done.signal });
    });
    const actions = {
      left: () => this.move(-0.5),
      right: () => this.move(0.5),
      in: () => this.zoom(0.5),
      out: () => this.zoom(2),
      all: () => this.show(this.extent),
      shaft: () => this.viewer.setShaft(this.cursor),
      clear: () => this.pin(null),
    };
    for (const button of this.element.querySelectorAll("button")) button.onclick = actions[button.name];
  }

  draw(state) {
    const combs = this.isSpectrum ? [...state.combs] : [];
    if (this.isSpectrum && this.cursor > 0) combs.push({ name: "cursor", hz: this.cursor, colour: CURSOR_COLOUR });
    // The cursor's row adds no height, since the chart must not grow under a click.
    const height = this.isSpectrum ? 250 + ROW_HEIGHT * state.combs.length : 190;
    const size = { width: state.width, height: Math.round(state.isPrinting ? 0.8 * height : height) };
    this.sheet = new Sheet(this.chart, state, { ...size, range: this.range });
    const peaks = state.labelsPeaks ? this.peaks : [];
    const { data, layout } = drawing(this.chart, this.sheet, { combs, cursor: this.cursor, peaks });
    const plot = this.find(".plot");
    const isNew = !plot.data;
    plot.style.height = `${size.height}px`;
    Plotly.react(plot, data, layout, PLOTLY_CONFIG);
    if (isNew) {
      const dragged = () => this.show(plot.layout.xaxis.range.map(this.sheet.x.stored));
      plot.on("plotly_relayout", () => setTimeout(dragged)); // once Plotly has finished
    }
    this.find(".caption").textContent = [this.chart.caption, this.thinningNote()].join(" ");
    this.find(".pinned").hidden = this.cursor === null || Boolean(this.chart.image);
    this.find("[name=shaft]").hidden = !this.isSpectrum || !state.hasHertz;
    if (this.cursor !== null && this.trace?.x.length) {
      const reach = this.isSpectrum ? 0.75 * this.trace.step : 0;
      const { y, name } = this.pointNear(this.cursor, reach);
      this.find(".pinned output").textContent = `Cursor: ${this.reading({ x: this.cursor, y, name })}`;
    }
    this.hover(-1, -1);
  }

  thinningNote() {
    const thinned = this.chart.traces.find((trace) => trace.stretch > 1);
    if (!thinned || this.range[1] <= thinned.wholeUpTo) return "";
    const start = this.describe(this.chart.x, thinned.wholeUpTo, 4);
    return `Beyond ${start}, the page holds the lowest and the highest of every ${thinned.stretch} points.`;
  }

  /** Zoom to a range, as far as the chart reaches. */
  show([from, to]) {
    const [lowest, highest] = this.extent;
    const leastSpan = LEAST_SPAN * (this.trace?.step ?? (highest - lowest) / 1e4);
    const span = Math.min(Math.max(to - from, leastSpan), highest - lowest);
    const start = clamp((from + to - span) / 2, lowest, highest - span);
    this.viewer.ranges.set(this.chart.title, [start, start + span]);
    this.viewer.draw((box) => box.chart.title === this.chart.title);
  }

  move(share) {
    const [from, to] = this.range;
    this.show([from + share * (to - from), to + share * (to - from)]);
  }

  /** Zoom about the cursor. Without one, a spectrum that starts at 0 keeps its low orders. */
  zoom(factor) {
    const [from, to] = this.range;
    let centre = this.isSpectrum && from <= this.extent[0] ? from : (from + to) / 2;
    if (this.cursor !== null && this.sheet.has(this.cursor)) centre = this.cursor;
    this.show([centre + factor * (from - centre), centre + factor * (to - centre)]);
  }

  pin(x) {
    this.viewer.cursors.set(this.axis, x);
    this.viewer.draw((box) => box.axis === this.axis && !box.chart.image);
  }

  click(left, top, time) {
    if (!this.isInside(left, top)) return;
    const last = this.lastClick;
    if (last && time - last.time < DOUBLE_CLICK_MS && Math.abs(left - last.left) < CLICK_PIXELS) {
      this.lastClick = null;
      this.pin(last.cursor); // The first of the two clicks was not meant to move it.
      this.show(this.extent);
      return;
    }
    this.lastClick = { time, left, cursor: this.cursor };
    if (this.trace?.x.length) this.pin(this.pointAt(left, top).x);
    this.find(".frame").focus({ preventScroll: true });
    this.hover(left, top);
  }

  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") this.pin(null);
    if (!direction || !this.trace?.x.length) return;
    event.preventDefault();
    const x = this.cursor ?? (this.range[0] + this.range[1]) / 2;
    const place = clamp(nearestPlace(this.trace.x, x) + direction, 0, this.trace.x.length - 1);
    // A tenth of a line is fine enough to lay the harmonics on their peaks.
    const isFine = this.isSpectrum && event.shiftKey;
    this.pin(isFine ? x + (direction * this.trace.step) / 10 : this.trace.x[place]);
  }

  isInside(left, top) {
    const { margin, width, height } = this.sheet;
    return left >= margin.l && left <= margin.l + width && top >= margin.t && top <= margin.t + height;
  }

  /** Return the highest summit of a spectrum within reach, or else the nearest point. */
  pointNear(x, reach) {
    const { trace } = this;
    const place = bestPlace(trace, x, reach, (place) => (isSummit(trace, place) ? trace.y[place] : -Infinity));
    if (!this.isSpectrum) return { x: trace.x[place], y: trace.y[place] };
    return { ...spectralPoint(trace, place), name: this.peaks.find((peak) => peak.place === place)?.name };
  }

  /** Return the point that a pointer means. On a waveform, that is the nearest on the screen. */
  pointAt(left, top) {
    const { sheet, trace } = this;
    const x = sheet.xAt(left);
    const reach = sheet.xAt(left + SNAP_PIXELS) - x;
    if (this.isSpectrum) return this.pointNear(x, reach);
    const distance = (place) => Math.hypot(sheet.leftOf(trace.x[place]) - left, sheet.topOf(sheet.y.shown(trace.y[place])) - top);
    const place = bestPlace(trace, x, reach, (place) => -distance(place));
    return { x: trace.x[place], y: trace.y[place] };
  }

  hover(left, top) {
    const [hair, dot, output] = [".hair", ".dot", ".reading"].map((selector) => this.find(selector));
    hair.hidden = dot.hidden = true;
    output.textContent = "";
    if (!this.sheet || !this.isInside(left, top)) return;
    if (this.chart.image) output.textContent = this.imageReading(left, top);
    if (!this.trace?.x.length) return;
    const point = this.pointAt(left, top);
    const { sheet } = this;
    hair.hidden = false;
    dot.hidden = !Number.isFinite(point.y);
    hair.style.left = dot.style.left = `${sheet.leftOf(point.x)}px`;
    hair.style.top = `${sheet.margin.t}px`;
    hair.style.height = `${sheet.height}px`;
    dot.style.top = `${sheet.topOf(sheet.y.shown(point.y))}px`;
    output.textContent = [this.reading(point), this.distanceReading(point)].filter(Boolean).join(" · ");
  }

  describe(axis, value, digits) {
    if (axis.kind === "date") return new Date(1000 * value).toISOString().slice(0, 19).replace("T", " ");
    const scale = scaleOf(axis, this.viewer.state);
    if (scale.isDecibels) return `${scale.shown(value).toFixed(1).replace("-", "−")} dB`;
    return `${rounded(value, digits)} ${axis.label}`.trim();
  }

  position(x) {
    const { shaftHz } = this.viewer.state;
    const isFrequency = this.chart.x.kind === "frequency";
    const text = this.describe(this.chart.x, x, isFrequency ? 5 : 8);
    return isFrequency && shaftHz ? `${text} · order ${rounded(x / shaftHz, 4)}` : text;
  }

  reading({ x, y, name }) {
    return [this.position(x), this.describe(this.chart.y, y, 4), name].filter(Boolean).join(" · ");
  }

  /** Return how far a point is from the cursor: the spacing of sidebands, or the rate of impacts. */
  distanceReading({ x }) {
    const distance = Math.abs(x - this.cursor);
    if (this.cursor === null || !distance || this.chart.x.kind === "date") return "";
    const text = `Δ ${this.describe(this.chart.x, distance, 4)}`;
    return this.chart.x.label === "s" ? `${text} (${rounded(1 / distance, 4)} Hz)` : text;
  }

  imageReading(left, top) {
    const { image, y: yAxis } = this.chart;
    const share = (top - this.sheet.margin.t) / this.sheet.height;
    const row = nearestPlace(image.y, image.y.at(-1) - share * (image.y.at(-1) - image.y[0]));
    const column = nearestPlace(image.x, this.sheet.xAt(left));
    const value = `${rounded(image.rows[row][column], 3)} ${image.label}`;
    return [this.describe(this.chart.x, image.x[column], 5), this.describe(yAxis, image.y[row], 4), value].join(" · ");
  }
}
