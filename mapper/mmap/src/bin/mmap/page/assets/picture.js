// Unpacks the exact values that `picture.rs` packed, and paints them.

async function inflate(base64) {
  const packed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Picture {
  static async load(description) {
    const details = await Promise.all(description.details.map(Picture.load));
    return new Picture({ ...description, details }, await inflate(description.packed));
  }

  /** `details` are windows of a sampled picture at full resolution, each with its `origin`. */
  constructor({ size, step, channels, element, least, bytes, details, origin = [0, 0] }, planes) {
    Object.assign(this, { size, step, channels, element, bytes, planes, details, origin, least: BigInt(least) });
    [this.columns, this.rows] = size.map((side) => Math.ceil(side / step));
    this.count = planes.length / bytes;
    const codes = element === "f32" ? new Uint32Array(this.count) : new Float64Array(this.count).fill(Number(least));
    for (let byte = 0; byte < bytes; byte++) {
      const [plane, weight] = [planes.subarray(byte * this.count), 256 ** byte];
      for (let index = 0; index < this.count; index++) {
        if (index >= channels) plane[index] += plane[index - channels];
        codes[index] += plane[index] * weight;
      }
    }
    this.values = element === "f32" ? new Float32Array(codes.buffer) : codes;
  }

  /** The least and the greatest finite value, in one frame or in all. */
  range(frame) {
    const values = frame === undefined ? this.values : this.values.subarray(this.index(...this.origin, frame), this.index(...this.origin, frame + 1));
    let [least, most] = [Infinity, -Infinity];
    for (const value of values) {
      if (Number.isFinite(value)) [least, most] = [Math.min(least, value), Math.max(most, value)];
    }
    return [least, most];
  }

  /** Of the first element of the pixel that stands for x and y. */
  index(x, y, frame = 0) {
    const [column, row] = [x, y].map((position, axis) => Math.floor((position - this.origin[axis]) / this.step));
    return ((frame * this.rows + row) * this.columns + column) * this.channels;
  }

  /** The detail that has the pixel at x and y, or else this picture. */
  finest(x, y) {
    const covers = ({ origin, size }) => [x, y].every((position, axis) => position >= origin[axis] && position < origin[axis] + size[axis]);
    return this.details.find(covers) ?? this;
  }

  /** Whether it has this very pixel. */
  holds(x, y) {
    const { step } = this.finest(x, y);
    return x % step === 0 && y % step === 0;
  }

  /** One element, exactly. */
  text(index) {
    const value = this.values[index];
    if (this.element === "bool") return String(value !== 0);
    if (this.element === "f32") {
      const digits = [1, 2, 3, 4, 5, 6, 7, 8].find((digits) => Math.fround(value.toPrecision(digits)) === value) ?? 9;
      const shortest = Number(value.toPrecision(digits));
      return Object.is(value, -0) ? "-0" : Math.abs(value) < 1e9 ? String(shortest) : shortest.toExponential();
    }
    let code = 0n;
    for (let byte = this.bytes - 1; byte >= 0; byte--) code = 256n * code + BigInt(this.planes[byte * this.count + index]);
    return String(this.least + code);
  }

  pixelText(x, y, frame = 0) {
    const first = this.index(x, y, frame);
    const shown = Array.from({ length: Math.min(this.channels, 9) }, (_, channel) => this.text(first + channel));
    return shown.join(", ") + (this.channels > shown.length ? ", …" : "");
  }

  /** `colour` gives red, green and blue for the index of a pixel's first element. */
  paint(colour, frame = 0, canvas = html("canvas")) {
    const [image, first] = [new ImageData(this.columns, this.rows), this.index(...this.origin, frame)];
    for (let pixel = 0, bytes = image.data; pixel < this.columns * this.rows; pixel++) {
      [bytes[4 * pixel], bytes[4 * pixel + 1], bytes[4 * pixel + 2]] = colour(first + pixel * this.channels);
      bytes[4 * pixel + 3] = 255;
    }
    Object.assign(canvas, { width: this.columns, height: this.rows });
    canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    return canvas;
  }

  /** What is usually shown as black and white. */
  extremes() {
    return this.element === "bool" ? [0, 1] : this.range();
  }

  /** Stretches `range` from black to white. With no `channel`, three or four channels are a colour. NaN is magenta. */
  shading(range = this.extremes(), channel = null) {
    const [least, most] = range;
    const level = (index) => (most > least ? (255 * (this.values[index] - least)) / (most - least) : 128);
    if (channel === null && this.isColour()) return (index) => [level(index), level(index + 1), level(index + 2)];
    return (index) => {
      const grey = level(index + channel);
      return Number.isNaN(this.values[index + channel]) ? [255, 0, 255] : [grey, grey, grey];
    };
  }

  isColour() {
    return this.channels === 3 || this.channels === 4;
  }
}

const pictures = await Promise.all((data.pictures ?? []).map(Picture.load));

const butForDetails = ({ details }) => (details.length > 0 ? ", but every pixel round the first difference" : "");
const sampling = (picture) => (picture.step > 1 ? `To stay small, the page keeps one pixel of each ${picture.step} × ${picture.step}${butForDetails(picture)}. ` : "");
