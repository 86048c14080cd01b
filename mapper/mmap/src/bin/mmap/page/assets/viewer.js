// A canvas that zooms and pans over pictures of one size, with a cursor on one pixel.

const MOST_ZOOM = 96;
/** Values are written into pixels that are this wide on the screen. */
const ZOOM_OF_VALUES = 36;

class Viewer {
  /** `onCursor` hears the cursor's x and y. */
  constructor(size, onCursor) {
    Object.assign(this, { size, onCursor, factor: 1, centre: size.map((side) => side / 2) });
    this.cursor = this.centre.map(Math.floor);
    this.zoomText = html("span.muted.small");
    this.canvas = html("canvas.screen", {
      tabindex: 0,
      role: "application",
      "aria-label": "Image. The arrow keys move the cursor, plus and minus zoom, and 0 shows it all.",
      keydown: (event) => this.key(event),
      pointerdown: (event) => this.canvas.setPointerCapture(event.pointerId),
      pointermove: (event) => this.point(event),
      click: (event) => this.point(event),
      dblclick: () => this.zoom(2),
      wheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoom(2 ** clamp(-event.deltaY / 100, -1, 1));
      },
    });
    const button = (text, label, factor) => html("button", { "aria-label": label, click: () => this.zoom(factor) }, text);
    this.controls = [this.zoomText, button("−", "Zoom out", 0.5), button("+", "Zoom in", 2), button("Fit", "Fit the image", 0)];
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** `text` gives what to write into the pixel at x and y. */
  show(picture, painted, text) {
    Object.assign(this, { picture, painted, text });
    this.moveTo(this.cursor);
  }

  view() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** Screen pixels for each of the image's. */
  scale() {
    return this.factor * Math.min(...this.view().map((side, axis) => side / this.size[axis]));
  }

  /** Zooms in on the cursor, which stays where it is on the screen. */
  zoom(times) {
    const [before, most] = [this.factor, (MOST_ZOOM * this.factor) / this.scale()];
    this.factor = clamp(before * times, 1, Math.max(most, 1));
    this.centre = this.centre.map((centre, axis) => this.cursor[axis] + 0.5 + ((centre - this.cursor[axis] - 0.5) * before) / this.factor);
    this.draw();
  }

  moveTo(cursor, follow = false) {
    const { step } = this.picture;
    this.cursor = cursor.map((position, axis) => Math.floor(clamp(position, 0, this.size[axis] - 1) / step) * step);
    const reach = this.view().map((side) => Math.max(side / this.scale() / 2 - step, 0));
    const near = (centre, axis) => clamp(centre, this.cursor[axis] + 0.5 - reach[axis], this.cursor[axis] + 0.5 + reach[axis]);
    if (follow && this.scale() > 0) this.centre = this.centre.map(near);
    this.onCursor(...this.cursor);
    this.draw();
  }

  key(event) {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const times = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!way && times === undefined)) return;
    event.preventDefault();
    const stride = this.picture.step * (event.shiftKey ? 10 : 1);
    if (way) this.moveTo(this.cursor.map((position, axis) => position + stride * way[axis]), true);
    else this.zoom(times);
  }

  point(event) {
    const [scale, view] = [this.scale(), this.view()];
    if (event.buttons) this.centre = [this.centre[0] - event.movementX / scale, this.centre[1] - event.movementY / scale];
    this.moveTo([event.offsetX, event.offsetY].map((offset, axis) => this.centre[axis] + (offset - view[axis] / 2) / scale));
  }

  draw() {
    const [scale, view, context] = [this.scale(), this.view(), this.canvas.getContext("2d")];
    if (!(scale > 0 && this.picture)) return;
    const { step, columns, rows } = this.picture;
    this.centre = this.centre.map((centre, axis) => {
      const half = Math.min(view[axis] / scale, this.size[axis]) / 2;
      return clamp(centre, half, this.size[axis] - half);
    });
    const [left, top] = view.map((side, axis) => side / 2 - this.centre[axis] * scale);
    [this.canvas.width, this.canvas.height] = view.map((side) => Math.round(side * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = scale * step < 2;
    context.drawImage(this.painted, left, top, columns * step * scale, rows * step * scale);
    if (scale * step >= ZOOM_OF_VALUES) this.writeValues(context, left, top, scale * step);
    const [side, [x, y]] = [Math.max(scale * step, 7), this.cursor.map((position) => (position + step / 2) * scale)];
    for (const [strokeStyle, lineWidth] of [["#000", 3.5], ["#ffd24a", 1.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(left + x - side / 2, top + y - side / 2, side, side);
    }
    this.zoomText.textContent = scale < 10 ? percent(scale, 1) : `${Math.round(scale)}×`;
  }

  writeValues(context, left, top, cell) {
    const [{ step, columns, rows }, [width, height]] = [this.picture, this.view()];
    const [firstColumn, firstRow] = [left, top].map((edge) => Math.max(Math.floor(-edge / cell), 0));
    const [across, down] = [Math.min(Math.ceil(width / cell) + 1, columns - firstColumn), Math.min(Math.ceil(height / cell) + 1, rows - firstRow)];
    const colours = this.painted.getContext("2d").getImageData(firstColumn, firstRow, across, down).data;
    Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (let index = 0; index < across * down; index++) {
      const [column, row] = [firstColumn + (index % across), firstRow + Math.floor(index / across)];
      const lines = this.text(column * step, row * step).split(", ");
      if (12 * lines.length > cell || lines.some((line) => context.measureText(line).width > cell - 2)) continue;
      context.fillStyle = 0.3 * colours[4 * index] + 0.6 * colours[4 * index + 1] > 110 ? "#000" : "#fff";
      const [x, y] = [left + (column + 0.5) * cell, top + (row + 0.5) * cell - 6 * (lines.length - 1)];
      lines.forEach((line, number) => context.fillText(line, x, y + 12 * number));
    }
  }
}
