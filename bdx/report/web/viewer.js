// A viewer: the controls, and the charts of the chosen view.

const PRINTED_WIDTH = 680; // pixels, which fit on A4 and on US Letter

class Viewer {
  constructor(element) {
    this.element = element;
    this.packed = JSON.parse(element.querySelector("script").textContent);
    this.form = element.querySelector("form");
    this.fields = this.form.elements;
    this.switches = [...this.form.querySelectorAll("[name=comb]")];
    this.boxes = [];
    this.ranges = new Map(); // by a chart's title
    this.cursors = new Map(); // by axis
    const charts = this.packed.views.flatMap((view) => view.charts);
    // Without a sample rate, frequencies are in cycles per sample and have no order.
    this.hasHertz = charts.some(({ x }) => x.kind === "frequency" && x.label === "Hz");
    this.form.querySelector(".choice").hidden = this.form.querySelector(".speed").hidden = !this.hasHertz;

    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onchange = (event) => (event.target.name === "view" ? this.open() : this.draw());
    this.fields.restore.onclick = () => this.restore();
    new ResizeObserver(() => this.redrawIfResized()).observe(element);
    addEventListener("beforeprint", () => this.setPrinting(true));
    addEventListener("afterprint", () => this.setPrinting(false));
    this.ready = this.restore();
  }

  restore() {
    this.form.reset();
    this.ranges.clear();
    this.cursors.clear();
    this.fields.view.value = this.packed.first;
    this.fields.rpm.value = this.packed.shaft_hz ? rounded(60 * this.packed.shaft_hz, 6) : "";
    this.switches.forEach((input, place) => (input.checked = this.packed.combs[place].is_on));
    return this.open();
  }

  /** Unpack and draw the chosen views. The zoom and the cursor stay, so that views compare. */
  async open() {
    const choice = this.fields.view.value;
    const views = choice === "all" ? this.packed.views : [this.packed.views[choice]];
    const titles = [...new Set(views.flatMap((view) => view.charts.map((chart) => chart.title)))];
    const boxes = [];
    for (const title of titles) {
      for (const view of views) {
        const chart = view.charts.find((chart) => chart.title === title);
        if (!chart) continue;
        const heading = view.name ? `${title}, ${this.packed.chooser.toLowerCase()} ${view.name}` : title;
        boxes.push(new ChartBox(this, await unpackChart(chart), heading));
      }
    }
    for (const chart of this.packed.common) boxes.push(new ChartBox(this, await unpackChart(chart), chart.title));
    if (choice !== this.fields.view.value) return; // A later choice has overtaken this one.
    for (const box of this.boxes) Plotly.purge(box.find(".plot"));
    this.boxes = boxes;
    this.element.querySelector(".charts").replaceChildren(...boxes.map((box) => box.element));
    this.draw();
  }

  readControls() {
    const rpm = this.fields.rpm.valueAsNumber;
    const shaftHz = this.hasHertz && rpm > 0 ? rpm / 60 : null;
    const orders = this.form.querySelector("[value=orders]");
    orders.disabled = !shaftHz;
    orders.title = shaftHz ? "" : "Enter the speed first";
    if (!shaftHz) this.fields.unit.value = "hz";
    const combs = [];
    this.packed.combs.forEach((comb, place) => {
      const input = this.switches[place];
      const hz = comb.hz ?? comb.order * shaftHz;
      input.disabled = !hz;
      input.parentElement.title = hz ? `${rounded(hz, 5)} Hz` : "Enter the speed first";
      const hasSidebands = this.fields.sidebands.checked && comb.sidebands;
      const sidebandHz = hasSidebands ? comb.sidebands * shaftHz : undefined;
      if (hz && input.checked) combs.push({ name: comb.name, hz, sidebandHz, colour: comb.colour });
    });
    return {
      shaftHz,
      combs,
      hasHertz: this.hasHertz,
      inOrders: this.fields.unit.value === "orders",
      inDecibels: this.fields.scale.value === "db",
      labelsPeaks: this.fields.peaks.checked,
      isPrinting: this.isPrinting,
      width: this.isPrinting ? PRINTED_WIDTH : this.element.clientWidth,
    };
  }

  draw(isAffected = () => true) {
    if (this.element.closest("[hidden]")) return;
    this.state = this.readControls();
    for (const box of this.boxes.filter(isAffected)) box.draw(this.state);
    // Paper has no controls, so it says what they were set to.
    const { shaftHz, combs } = this.state;
    const settings = combs.map((comb) => `${comb.name} at ${rounded(comb.hz, 5)} Hz`);
    const sentences = [shaftHz && `The speed is taken as ${rounded(60 * shaftHz, 6)} rpm.`, combs.length && `Lines: ${settings.join(", ")}.`];
    this.element.querySelector(".printed").textContent = sentences.filter(Boolean).join(" ");
  }

  redrawIfResized() {
    // Drawing changes the height, which must not happen while the browser reports a size.
    if (!this.isPrinting && this.element.clientWidth !== this.state?.width) requestAnimationFrame(() => this.draw());
  }

  setPrinting(isPrinting) {
    this.isPrinting = isPrinting;
    this.draw();
  }

  /** Take over another viewer's units, so that they hold from one part to the next. */
  adoptUnits(other) {
    for (const name of ["unit", "scale"]) this.fields[name].value = other.fields[name].value;
    this.draw();
  }

  setShaft(hz) {
    this.fields.rpm.value = rounded(60 * hz, 6);
    this.draw();
  }

  /** Show what a `Focus` of viewer.py names. */
  async focus({ view, chart, x_range: range, cursor, combs }) {
    await this.ready;
    const { x } = this.packed.views[view].charts.find(({ title }) => title === chart);
    this.fields.view.value = view;
    this.switches.forEach((input, place) => (input.checked = combs.includes(this.packed.combs[place].name)));
    this.fields.sidebands.checked = true;
    this.cursors.set(`${x.kind} ${x.label}`, cursor);
    await this.open();
    const box = this.boxes.find((box) => box.chart.title === chart);
    box.show(range ?? box.extent);
    box.element.scrollIntoView({ block: "nearest" });
  }
}
