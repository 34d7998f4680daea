// The learning curves, with the step size under them.
import { Chart, frameLabel, seriesColour, shade, themeColour } from "./chart.js";
import { byId, doubles, extent, figure, say, whole } from "./dom.js";

const WINDOW = { end: 0, ser: 3, nmse: 4, step: 5, learning: 6, size: 7 };

const scores = new Chart("curves");
const steps = new Chart("steps");
/** @type {[number, number] | null} */
let zoom = null;

export function resetZoom() {
  zoom = null;
}

/**
 * @param {Float64Array} curve
 * @param {number} field
 */
const column = (curve, field) => curve.filter((_, index) => index % WINDOW.size === field);

/**
 * Readouts need not end their windows on the same frames.
 * @param {Float64Array[]} curves
 * @param {number} field
 * @param {number} floor
 */
function joinCurves(curves, field, floor) {
  /** @type {Map<number, Row>} */
  const rows = new Map();
  curves.forEach((curve, index) => {
    for (let at = 0; at < curve.length; at += WINDOW.size) {
      const frame = curve[at + WINDOW.end];
      const value = curve[at + field];
      const row = rows.get(frame) || /** @type {Row} */ ([frame, ...curves.map(() => null)]);
      row[index + 1] = Number.isFinite(value) ? Math.max(value, floor) : NaN;
      rows.set(frame, row);
    }
  });
  return Array.from(rows.values()).sort((a, b) => a[0] - b[0]);
}

/**
 * Whole decades. A log axis has no 0, so a window without errors lies on an extra line, so labelled.
 * @param {number[]} values
 * @param {number} mostTicks
 */
function logAxis(values, mostTicks) {
  const [least, most] = extent(values.filter((value) => value > 0));
  const low = least <= most ? Math.floor(Math.log10(least)) : -3;
  const high = Math.max(Math.ceil(Math.log10(Math.max(most, 0))), low + 1);
  const stride = Math.ceil((high - low) / mostTicks);
  const hasZero = values.includes(0);
  const floor = 10 ** (hasZero ? low - 0.6 * stride : low);
  const ticks = hasZero ? [{ v: floor, label: "0" }] : [];
  for (let power = low; power <= high; power += stride) {
    ticks.push({ v: 10 ** power, label: power ? `1e${power}` : "1" });
  }
  const margin = 10 ** (0.025 * (high - low));
  return { floor, y: { ticker: () => ticks, valueRange: [floor / margin, 10 ** high * margin] } };
}

/**
 * @param {View} view
 * @param {Float64Array} curve whose training is shaded
 * @returns {(canvas: CanvasRenderingContext2D, area: Area, graph: Dygraph) => void}
 */
function backdrop(view, curve) {
  const ends = column(curve, WINDOW.end);
  const learning = column(curve, WINDOW.learning);
  return (canvas, area, graph) => {
    canvas.fillStyle = themeColour("wash");
    for (let first = 0, last = 0; first < ends.length; first = last = last + 1) {
      while (learning[last + 1] === learning[first]) last++;
      if (learning[first]) shade(canvas, area, graph, first ? ends[first - 1] : 0, ends[last]);
    }
    for (const [kind, packed] of Object.entries(view.marks)) {
      const marks = doubles(packed);
      canvas.fillStyle = themeColour(kind);
      for (let at = 0; at < marks.length; at += 2) {
        const wide = graph.toDomXCoord(marks[at + 1]) - graph.toDomXCoord(marks[at]) > 3;
        canvas.globalAlpha = wide ? 0.25 : 1;
        shade(canvas, area, graph, marks[at], marks[at + 1]);
      }
    }
    canvas.globalAlpha = 1;
  };
}

/**
 * @param {View} view
 * @param {Float64Array[]} curves
 * @param {number} field
 * @param {number} frame
 */
function describe(view, curves, field, frame) {
  const values = curves.map((curve, index) => {
    const at = column(curve, WINDOW.end).findIndex((end) => end >= frame);
    return `${view.readouts[index].name} ${figure(curve[at * WINDOW.size + field])}`;
  });
  say("pointed", [`frame ${whole(frame)}`, ...values].join(" · "));
}

/**
 * @param {View} view
 * @param {ScoreName} score
 * @param {number} chosen
 * @param {() => void} redraw
 */
export function drawLearning(view, score, chosen, redraw) {
  const curves = view.readouts.map((readout) => doubles(readout.windows));
  const order = [...curves.keys()].filter((index) => index !== chosen).concat(chosen); // the last is on top
  /** @param {number} field */
  const valuesOf = (field) => curves.flatMap((curve) => Array.from(column(curve, field)));
  const [first, last] = extent(valuesOf(WINDOW.end));
  if (zoom && (zoom[1] < first || zoom[0] > last)) resetZoom();

  /** @type {(chart: Chart, field: number, title: string, mostTicks: number, more: object) => void} */
  const draw = (chart, field, title, mostTicks, more) => {
    const values = valuesOf(field);
    const { floor, y } = logAxis(values, mostTicks);
    chart.draw(values.some(Number.isFinite) ? joinCurves(order.map((index) => curves[index]), field, floor) : [], {
      x: { axisLabelFormatter: frameLabel, pixelsPerLabel: last > 1e3 * (last - first) ? 110 : 64 },
      y: { ...y, axisLabelWidth: 50 },
      ylabel: title,
      yLabelWidth: 14,
      logscale: true,
      yRangePad: 0,
      dateWindow: zoom || [first, Math.max(last, first + 1)],
      colors: order.map(seriesColour),
      connectSeparatedPoints: true,
      underlayCallback: backdrop(view, curves[chosen]),
      highlightCircleSize: 3,
      /** @type {(event: Event, frame: number) => void} */
      highlightCallback: (_, frame) => describe(view, curves, field, frame),
      unhighlightCallback: () => say("pointed", ""),
      ...more,
    });
  };

  byId("steps").hidden = !valuesOf(WINDOW.step).some((step) => step > 0);
  draw(steps, WINDOW.step, "step", 2, {});
  draw(scores, WINDOW[score], score.toUpperCase(), 8, {
    interactionModel: Dygraph.defaultInteractionModel,
    zoomCallback: (/** @type {number} */ from, /** @type {number} */ to) => {
      zoom = from > first || to < last ? [from, to] : null;
      redraw();
    },
  });
}
