// Sliders through time: the activity of a mesh's PEs, and the iterations of a loop or of `grow`.

const RAMP = [[18, 24, 40], [36, 78, 150], [58, 160, 190], [170, 220, 170], [253, 245, 200]];
const GROWTH = { barred: [22, 24, 28], allowed: [72, 78, 88], region: [86, 144, 235], front: [255, 236, 170] };
const PLAY_MILLISECONDS = 8000;

const rgb = (colour) => `rgb(${colour})`;

function ramp(share) {
  const position = clamp(share, 0, 1) * (RAMP.length - 1);
  const below = Math.min(Math.floor(position), RAMP.length - 2);
  return RAMP[below].map((level, channel) => level + (RAMP[below + 1][channel] - level) * (position - below));
}

function playersSection() {
  const maps = data.sides.filter((side) => side.activity).map(activityPlayer);
  const players = data.films.length > 0 ? [...maps, filmPlayer(data.films)] : maps;
  return players.length > 0 && section(maps.length > 0 ? "Activity on the mesh" : "Iterations", null, html("div.pair", {}, players));
}

/**
 * A canvas with a slider. Its `load` takes a film: its `picture`, `first` and `last` positions, and the functions
 * `frame`, `colour`, `label` and `legend` of a position. `value` describes the pixel under the pointer.
 * With `isPoster`, the first position only shows what the film is about, and playing starts from the beginning.
 */
function player(title, controls) {
  const [canvas, label, pointed, legend] = [html("canvas.screen.blocky", { role: "img" }), html("span.grow"), html("span.mono.muted"), html("div.stack.muted.small")];
  let [film, timer, showsPoster] = [null, null, false];
  const draw = () => {
    const position = slider.valueAsNumber;
    film.picture.paint(film.colour(position), film.frame(position), canvas);
    label.textContent = film.label(position);
    refill(legend, film.legend(position));
    slider.setAttribute("aria-valuetext", label.textContent);
    canvas.setAttribute("aria-label", `${title}: ${label.textContent}`);
  };
  const stop = () => {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  };
  const play = () => {
    const stride = Math.ceil(film.last / 200);
    if (showsPoster || slider.valueAsNumber === film.last) slider.value = 0;
    showsPoster = false;
    button.textContent = "Pause";
    draw();
    timer = setInterval(() => {
      slider.value = slider.valueAsNumber + stride;
      draw();
      if (slider.valueAsNumber === film.last) stop();
    }, Math.min((PLAY_MILLISECONDS * stride) / film.last, 400));
  };
  const seek = () => {
    showsPoster = false;
    stop();
    draw();
  };
  const slider = html("input.grow", { type: "range", "aria-label": title, input: seek });
  const button = html("button", { click: () => (timer ? stop() : play()) }, "Play");
  const pointermove = ({ offsetX, offsetY }) => {
    const [{ size }, side] = [film.picture, canvas.clientWidth];
    const [x, y] = [offsetX, offsetY].map((offset, axis) => Math.floor(size[axis] / 2 + (offset / side - 0.5) * Math.max(...size)));
    const [left, top] = [x, y].map((position) => position - (position % film.picture.step));
    pointed.textContent = x >= 0 && y >= 0 && x < size[0] && y < size[1] ? film.value(left, top, slider.valueAsNumber) : "";
  };
  fill(canvas, { pointermove, pointerleave: () => (pointed.textContent = "") }, []);
  const load = (next) => {
    [film, showsPoster] = [next, next.isPoster];
    stop();
    Object.assign(slider, { max: film.last, value: film.first });
    draw();
  };
  const heading = html("div.row", {}, html("h3.grow", {}, title), controls);
  const element = html("div.panel.padded.stack.player", {}, heading, canvas, html("div.row", {}, button, slider), html("div.row", {}, label, pointed), legend);
  return { element, load, position: () => slider.valueAsNumber };
}

function activityPlayer(side) {
  const { mesh, block, periods } = side.activity;
  const measures = [
    [pictures[side.activity.changed], "The share of operations that left a new value in a PE's register."],
    [pictures[side.activity.enabled], "The share of operations that a PE's predicates left enabled."],
  ];
  const lineOf = ([first, end]) => {
    const { lines, bin_cycles: width } = side.timeline;
    const votes = new Map();
    for (const id of lines.slice(Math.floor(first / width), Math.ceil(end / width))) votes.set(id, (votes.get(id) ?? 0) + 1);
    const line = sourceOf(side).byId.get([...votes].sort((a, b) => b[1] - a[1])[0]?.[0]);
    return line ? `, mostly ${line.name}` : "";
  };
  const film = (measure, first) => {
    const [picture, meaning] = measures[measure];
    // Each frame has a scale of its own. The whole run evens the PEs out, so its scale does not start at 0.
    const ends = (position) => {
      const [least, most] = picture.range(position);
      return least === most ? [0, 100] : [position === 0 ? least : 0, most];
    };
    const scale = html("span.ramp", { style: `background: linear-gradient(90deg, ${RAMP.map(rgb)})` });
    const cells = picture.step > 1 ? ` A cell stands for ${picture.step} × ${picture.step} of them.` : "";
    return {
      picture,
      first,
      last: periods.length,
      frame: (position) => position,
      colour(position) {
        const [low, high] = ends(position);
        return (index) => ramp((picture.values[index] - low) / (high - low));
      },
      label: (position) => (position === 0 ? "The whole run" : cycleSpan(...periods[position - 1]) + lineOf(periods[position - 1])),
      value: (x, y, position) => `row ${y}, column ${x}: ${picture.pixelText(x, y, position)}%`,
      legend: (position) => [
        html("div", {}, `${ends(position)[0]}%`, scale, `${ends(position)[1]}%`),
        html("p", {}, `${meaning} Each of the ${mesh.join(" × ")} PEs holds ${block.join(" × ")} pixels.${cells}`),
      ],
    };
  };
  const view = player(side.label ? `PEs, ${side.label} code` : "Processing elements", segments("Measure", ["Changed", "Enabled"], (measure) => view.load(film(measure, view.position()))));
  view.load(film(0, 0));
  return view.element;
}

function filmPlayer(films) {
  const name = ({ name, place }) => `${name}, line ${place.split(":").at(-1)}`;
  const load = (index) => view.load((films[index].codes ? growthFilm : loopFilm)(films[index], pictures[films[index].picture]));
  const view = player("Step by step", films.length > 1 ? menu("What to show", films.map(name), load) : html("code.muted", {}, name(films[0])));
  load(0);
  return view.element;
}

function growthFilm({ steps, codes: { barred, unreached, seed } }, picture) {
  const colour = (step) => (index) => {
    const code = picture.values[index];
    if (code === barred) return GROWTH.barred;
    if (code === unreached || code > seed + step) return GROWTH.allowed;
    return code > seed + step - picture.step - steps / 200 ? GROWTH.front : GROWTH.region;
  };
  const value = (x, y) => {
    const code = picture.values[picture.index(x, y)];
    return `x = ${x}, y = ${y}: ${code === barred ? "not allowed" : code === unreached ? "never reached" : `step ${grouped(code - seed)}`}`;
  };
  const keys = html("div.row", {}, key(rgb(GROWTH.front), "Front"), key(rgb(GROWTH.region), "Region"), key(rgb(GROWTH.allowed), "Allowed"));
  const legend = () => [keys, html("p", {}, "As the language defines it: a pixel a step. A target may take longer strides to the same region. ", sampling(picture))];
  const label = (step) => `Step ${grouped(step)} of ${grouped(steps)}`;
  return { picture, first: Math.ceil(steps / 2), isPoster: true, last: steps, frame: () => 0, colour, label, value, legend };
}

function loopFilm({ rounds }, picture) {
  const [shading, last] = [picture.shading(), rounds.length - 1];
  const label = (frame) => (frame === 0 ? "Before the loop" : `After ${grouped(rounds[frame])} of ${counted(rounds[last], "iteration")}`);
  const value = (x, y, frame) => `x = ${x}, y = ${y}: ${picture.pixelText(x, y, frame)}`;
  const legend = () => html("p", {}, "The first time that the reference interpreter ran this loop. ", sampling(picture));
  return { picture, first: Math.ceil(last / 2), isPoster: true, last, frame: (frame) => frame, colour: () => shading, label, value, legend };
}
