// What the reservoir itself does: a heat map of its states, and the raw trace.
import { Chart, seriesColour, shade, themeColour } from "./chart.js";
import { byId, extent, figure, floats, say, whole } from "./dom.js";

// From dark to light, so that it reads the same to colour-blind eyes.
const RAMP = [[22, 24, 74], [38, 84, 160], [42, 157, 170], [150, 208, 140], [252, 240, 170]];
const NODES_IN_TRACE = 20;

const trace = new Chart("trace");

/**
 * @param {string} id
 * @param {number} width
 * @param {number} height
 * @param {(x: number, y: number) => number} level from 0 to 1, or NaN for a hole; y counts upwards
 */
function paint(id, width, height, level) {
  const image = new ImageData(width, height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const place = level(x, height - 1 - y) * (RAMP.length - 1);
      if (!Number.isFinite(place)) continue;
      const stop = Math.min(Math.floor(place), RAMP.length - 2);
      const at = 4 * (y * width + x);
      for (let part = 0; part < 3; part++) {
        image.data[at + part] = RAMP[stop][part] + (place - stop) * (RAMP[stop + 1][part] - RAMP[stop][part]);
      }
      image.data[at + 3] = 255;
    }
  }
  const canvas = Object.assign(/** @type {HTMLCanvasElement} */ (byId(id)), { width, height });
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")).putImageData(image, 0, 0);
}

/**
 * @param {View["states"]} states
 * @param {boolean} ownScales
 */
export function drawStates(states, ownScales) {
  byId("states").classList.toggle("empty", !states);
  if (!states) {
    say("states-note", "");
    return;
  }
  const { columns, stride, nodes } = states;
  const values = floats(states.values);
  const frames = values.length / columns;
  const common = extent(values);
  const ranges = Array.from({ length: columns }, (_, node) =>
    ownScales ? extent(Array.from({ length: frames }, (_, frame) => values[frame * columns + node])) : common);
  paint("heat", frames, columns, (frame, node) => {
    const [low, high] = ranges[node];
    return (values[frame * columns + node] - low) / (high - low || 1);
  });
  paint("ramp", 1, 64, (_, y) => y / 63);
  say("last-node", String((columns - 1) * stride));
  say("lowest", ownScales ? "least" : figure(common[0]));
  say("highest", ownScales ? "most" : figure(common[1]));
  say("states-note", `${frames} recent frames${stride > 1 ? ` · ${columns} of ${nodes} nodes` : ""}`);
}

/** @param {Trace} excerpt */
function drawLockedTrace(excerpt) {
  const { start, samples_per_node: perNode, window: [from, to] } = excerpt;
  const rows = Array.from(floats(excerpt.samples), (volts, i) => /** @type {Row} */ ([(i - start) / perNode, volts]))
    .filter(([node]) => node >= 0 && node <= NODES_IN_TRACE);
  trace.draw(rows, {
    colors: [seriesColour(0)],
    drawPoints: perNode < 16,
    pointSize: 1.6,
    strokeWidth: 1,
    dateWindow: [0, rows.length > 1 ? Math.ceil(rows[rows.length - 1][0]) : 1],
    /** @type {(canvas: CanvasRenderingContext2D, area: Area, graph: Dygraph) => void} */
    underlayCallback: (canvas, area, graph) => {
      canvas.fillStyle = themeColour("window");
      for (let node = 0; node < NODES_IN_TRACE; node++) shade(canvas, area, graph, node + from, node + to);
    },
  }, "locked");
  say("trace-note", `volts by node, from frame ${whole(excerpt.frame)} · shaded: averaged`);
}

/** @param {View} view */
export function drawTrace({ trace: excerpt, metrics }) {
  byId("trace-panel").hidden = !metrics || !metrics.framer;
  if (excerpt && excerpt.samples_per_node > 0) {
    drawLockedTrace(excerpt);
    return;
  }
  const samples = floats(excerpt ? excerpt.samples : "").subarray(0, 500);
  trace.draw(Array.from(samples, (volts, i) => [i, volts]), { colors: [seriesColour(0)], strokeWidth: 1 });
  say("trace-note", excerpt ? "volts by sample · no lock" : "");
}
