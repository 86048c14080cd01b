// A canvas that zooms and pans over pictures, with a cursor on one pixel.
//
// The cursor follows the pointer until a click or a key pins it. When the pointer leaves, the cursor goes back to the
// pixel that was chosen last, so that the way to a button does not move it.

const MOST_ZOOM = 96;
/** Values are written into pixels that are this wide on the screen. */
const ZOOM_OF_VALUES = 36;
/** A press that moves further than this on the screen is a drag, and no click. */
const MOST_CLICK_TRAVEL = 4;

class Viewer {
  /** `onCursor` hears the cursor's x and y. */
  constructor(size, onCursor) {
    Object.assign(this, { size, onCursor, factor: 1, centre: size.map((side) => side / 2), isPinned: false, travel: 0 });
    this.cursor = this.chosen = this.centre.map(Math.floor);
    this.zoomText = html("span.muted.small");
    this.canvas = html("canvas.screen", {
      tabindex: 0,
      role: "application",
      "aria-label": "Image. The arrow keys move the cursor, plus and minus zoom, 0 shows it all, and Escape unpins the cursor.",
      keydown: (event) => this.key(event),
      pointerdown: (event) => {
        this.travel = 0;
        this.canvas.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => (event.buttons ? this.drag(event) : this.isPinned || this.moveTo(this.under(event))),
      pointerleave: () => this.moveTo(this.chosen),
      click: (event) => this.click(event),
      dblclick: (event) => this.zoom(2, this.under(event)),
      wheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), this.under(event));
      },
    });
    const button = (text, label, factor) => html("button", { "aria-label": label, click: () => this.zoomOnCursor(factor) }, text);
    this.controls = [this.zoomText, button("−", "Zoom out", 0.5), button("+", "Zoom in", 2), button("Fit", "Fit the image", 0)];
    this.unpinButton = html("button", { hidden: true, click: () => this.unpin() }, "Unpin");
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** `layers` are a picture and then its details, each with a canvas. `text` gives what to write into the pixel at x and y. */
  show(layers, text) {
    const { picture } = layers[0];
    // In a picture of another size, the view and the cursor keep their place in proportion.
    const moved = (place) => place.map((position, axis) => (position * picture.size[axis]) / this.size[axis]);
    Object.assign(this, { layers, picture, text, size: picture.size, centre: moved(this.centre), chosen: moved(this.chosen).map(Math.floor) });
    this.moveTo(this.chosen);
  }

  view() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** Screen pixels for each of the image's. */
  scale() {
    return this.factor * Math.min(...this.view().map((side, axis) => side / this.size[axis]));
  }

  /** The place in the image that the pointer is at. */
  under({ offsetX, offsetY }) {
    return [offsetX, offsetY].map((offset, axis) => this.centre[axis] + (offset - this.view()[axis] / 2) / this.scale());
  }

  /** `anchor` is a place in the image that stays where it is on the screen. */
  zoom(times, anchor) {
    const [before, most] = [this.factor, (MOST_ZOOM * this.factor) / this.scale()];
    this.factor = clamp(before * times, 1, Math.max(most, 1));
    this.centre = this.centre.map((centre, axis) => anchor[axis] + ((centre - anchor[axis]) * before) / this.factor);
    this.draw();
  }

  zoomOnCursor(times) {
    const { step } = this.picture.finest(...this.cursor);
    this.centre = this.cursor.map((position) => position + step / 2);
    this.zoom(times, this.centre);
  }

  /** Pins a pixel, and zooms in until it shows its value. */
  inspect(pixel) {
    this.pin(pixel);
    this.zoomOnCursor(Math.max((1.5 * ZOOM_OF_VALUES) / this.scale(), 1));
  }

  /** The pixel of the picture that stands for a place. */
  pixelAt(place) {
    const inside = place.map((position, axis) => Math.floor(clamp(position, 0, this.size[axis] - 1)));
    const { step } = this.picture.finest(...inside);
    return inside.map((position) => position - (position % step));
  }

  moveTo(place) {
    this.cursor = this.pixelAt(place);
    this.onCursor(...this.cursor);
    this.draw();
  }

  /** Also pans, if the pixel is out of sight. */
  pin(place) {
    Object.assign(this, { chosen: this.pixelAt(place), isPinned: true });
    this.unpinButton.hidden = false;
    const reach = this.view().map((side) => Math.max(side / this.scale() / 2 - 0.5, 0));
    const near = (centre, axis) => clamp(centre, this.chosen[axis] + 0.5 - reach[axis], this.chosen[axis] + 0.5 + reach[axis]);
    if (this.scale() > 0) this.centre = this.centre.map(near);
    this.moveTo(this.chosen);
  }

  unpin() {
    this.isPinned = false;
    this.unpinButton.hidden = true;
  }

  click(event) {
    if (this.travel <= MOST_CLICK_TRAVEL) this.pin(this.under(event));
  }

  drag({ movementX, movementY }) {
    this.travel += Math.hypot(movementX, movementY);
    this.centre = [movementX, movementY].map((movement, axis) => this.centre[axis] - movement / this.scale());
    this.draw();
  }

  key(event) {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const times = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if (event.key === "Escape") this.unpin();
    if (event.ctrlKey || event.metaKey || event.altKey || (!way && times === undefined)) return;
    event.preventDefault();
    if (!way) return this.zoomOnCursor(times);
    const moved = (stride) => this.cursor.map((position, axis) => position + stride * (event.shiftKey ? 10 : 1) * way[axis]);
    this.pin(this.picture.finest(...moved(1)) === this.picture ? moved(this.picture.step) : moved(1));
  }

  draw() {
    const [scale, view, context] = [this.scale(), this.view(), this.canvas.getContext("2d")];
    if (!(scale > 0 && this.picture)) return;
    this.centre = this.centre.map((centre, axis) => {
      const half = Math.min(view[axis] / scale, this.size[axis]) / 2;
      return clamp(centre, half, this.size[axis] - half);
    });
    const [left, top] = view.map((side, axis) => side / 2 - this.centre[axis] * scale);
    [this.canvas.width, this.canvas.height] = view.map((side) => Math.round(side * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    // Of details that overlap, the first counts.
    for (const layer of [this.layers[0], ...this.layers.slice(1).reverse()]) {
      const { origin, step, columns, rows } = layer.picture;
      const [x, y, cell] = [left + origin[0] * scale, top + origin[1] * scale, step * scale];
      context.imageSmoothingEnabled = cell < 2;
      context.drawImage(layer.canvas, x, y, columns * cell, rows * cell);
      if (cell >= ZOOM_OF_VALUES) this.writeValues(context, layer, x, y, cell);
    }
    const { step } = this.picture.finest(...this.cursor);
    const [side, [x, y]] = [Math.max(scale * step, 7), this.cursor.map((position) => (position + step / 2) * scale)];
    for (const [strokeStyle, lineWidth] of [["#000", 3.5], ["#ffd24a", 1.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(left + x - side / 2, top + y - side / 2, side, side);
    }
    this.zoomText.textContent = scale < 10 ? percent(scale, 1) : `${Math.round(scale)}×`;
  }

  writeValues(context, { picture, canvas }, left, top, cell) {
    const [{ origin, step, columns, rows }, [width, height]] = [picture, this.view()];
    const [firstColumn, firstRow] = [left, top].map((edge) => Math.max(Math.floor(-edge / cell), 0));
    const [across, down] = [Math.min(Math.ceil(width / cell) + 1, columns - firstColumn), Math.min(Math.ceil(height / cell) + 1, rows - firstRow)];
    if (across <= 0 || down <= 0) return;
    const colours = canvas.getContext("2d").getImageData(firstColumn, firstRow, across, down).data;
    Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (let index = 0; index < across * down; index++) {
      const [column, row] = [firstColumn + (index % across), firstRow + Math.floor(index / across)];
      const lines = this.text(origin[0] + column * step, origin[1] + row * step).split(", ");
      if (12 * lines.length > cell || lines.some((line) => context.measureText(line).width > cell - 2)) continue;
      context.fillStyle = 0.3 * colours[4 * index] + 0.6 * colours[4 * index + 1] > 110 ? "#000" : "#fff";
      const [x, y] = [left + (column + 0.5) * cell, top + (row + 0.5) * cell - 6 * (lines.length - 1)];
      lines.forEach((line, number) => context.fillText(line, x, y + 12 * number));
    }
  }
}
