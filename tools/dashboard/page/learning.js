// The learning curves, with the step size under them.
import { Chart, frameLabel, seriesColour, shade, themeColour } from "./chart.js";
import { byId, doubles, element, extent, figure, fill, say, whole } from "./dom.js";

const WINDOW = { end: 0, frames: 1, ser: 3, nmse: 4, step: 5, learning: 6, size: 7 };
/** No NMSE past this is worth the room that it would take from the other curves. */
const HOPELESS = 10;
/** With more marks of a kind in sight, they keep to their lane at the top. */
const MOST_LINES = 12;
const LANE_PIXELS = 5;

// The mouse zooms, and fingers are left to scroll the page.
const MOUSE_ONLY = Object.fromEntries(
  Object.entries(Dygraph.defaultInteractionModel).filter(([name]) => !name.startsWith("touch")));

const scores = new Chart("curves");
const steps = new Chart("steps");
/** @type {[number, number] | null} */
let zoom = null;

export function resetZoom() {
  zoom = null;
  say("pointed", "");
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
 * @param {number} ceiling
 */
function joinCurves(curves, field, floor, ceiling) {
  /** @type {Map<number, Row>} */
  const rows = new Map();
  curves.forEach((curve, index) => {
    for (let at = 0; at < curve.length; at += WINDOW.size) {
      const frame = curve[at + WINDOW.end];
      const value = curve[at + field];
      const row = rows.get(frame) || /** @type {Row} */ ([frame, ...curves.map(() => null)]);
      row[index + 1] = Math.min(Math.max(value, floor), ceiling);
      rows.set(frame, row);
    }
  });
  return Array.from(rows.values()).sort((a, b) => a[0] - b[0]);
}

/**
 * Whole decades. A log axis has no 0, so a window without errors lies on an extra line, so labelled.
 * @param {number[]} values
 * @param {number} mostTicks
 * @param {number} ceiling
 */
function logAxis(values, mostTicks, ceiling) {
  const [least, most] = extent(values.filter((value) => value > 0).map((value) => Math.min(value, ceiling)));
  const low = least <= most ? Math.floor(Math.log10(Math.min(least, ceiling / 10))) : -3;
  const high = Math.max(Math.ceil(Math.log10(Math.max(most, 0))), low + 1);
  const stride = Math.ceil((high - low) / mostTicks);
  const hasZero = values.includes(0);
  const floor = 10 ** (hasZero ? low - 0.6 * stride : low);
  const ticks = hasZero ? [{ v: floor, label: "0" }] : [];
  const capped = values.some((value) => value > ceiling);
  for (let power = high; power >= low; power -= stride) {
    const label = capped && power === high ? `≥${ceiling}` : power ? `1e${power}` : "1";
    ticks.push({ v: 10 ** power, label });
  }
  const margin = 10 ** (0.025 * (high - low));
  return { floor, y: { ticker: () => ticks, valueRange: [floor / margin, 10 ** high * margin ** 3] } };
}

/**
 * @param {[string, Float64Array][]} marks by kind
 * @param {Float64Array} curve whose training is shaded
 * @param {number} lane its height
 * @returns {(canvas: CanvasRenderingContext2D, area: Area, graph: Dygraph) => void}
 */
function backdrop(marks, curve, lane) {
  const ends = column(curve, WINDOW.end);
  const learning = column(curve, WINDOW.learning);
  return (canvas, area, graph) => {
    canvas.fillStyle = themeColour("wash");
    for (let first = 0, last = 0; first < ends.length; first = last = last + 1) {
      while (learning[last + 1] === learning[first]) last++;
      const from = first ? ends[first - 1] : ends[0] - curve[WINDOW.frames];
      if (learning[first]) shade(canvas, area, graph, from, ends[last]);
    }
    const [left, right] = graph.xAxisRange();
    marks.filter(([, bounds]) => bounds.length).forEach(([kind, bounds], index) => {
      const inSight = Array.from({ length: bounds.length / 2 }, (_, at) => bounds.subarray(2 * at, 2 * at + 2))
        .filter(([from, to]) => to >= left && from <= right);
      canvas.fillStyle = themeColour(kind);
      for (const [from, to] of inSight) {
        if (lane) shade(canvas, { ...area, y: area.y + index * lane, h: lane - 1 }, graph, from, to);
        canvas.globalAlpha = graph.toDomXCoord(to) - graph.toDomXCoord(from) > 3 ? 0.12 : 0.6;
        if (inSight.length <= MOST_LINES) shade(canvas, area, graph, from, to);
        canvas.globalAlpha = 1;
      }
    });
  };
}

/**
 * A readout has no value before its first window, after its last, or in a break.
 * @param {View} view
 * @param {Float64Array[]} curves
 * @param {number} field
 * @param {number} frame
 */
function describe(view, curves, field, frame) {
  const values = curves.map((curve, index) => {
    const at = column(curve, WINDOW.end).findIndex((end) => end >= frame) * WINDOW.size;
    const follows = curve[at - WINDOW.size + WINDOW.frames] > 0;
    const holds = follows || frame > curve[at + WINDOW.end] - curve[at + WINDOW.frames];
    return element("span", "", ` · ${view.readouts[index].name} ${figure(holds ? curve[at + field] : null)}`);
  });
  fill(byId("pointed"), [element("span", "", `frame ${whole(frame)}`), ...values]);
}

/**
 * @param {Readout} readout
 * @param {Float64Array} curve
 * @param {boolean} mean
 */
function explain({ report, lacks_start: lacksStart }, curve, mean) {
  const from = whole(curve[WINDOW.end] - curve[WINDOW.frames]);
  const notes = [mean && "mean of the targets", lacksStart && `lacks the start: heard from frame ${from}`];
  say("curves-note", notes.filter(Boolean).join(" · "));
  byId("curves").dataset.empty = report.nmse === null
    ? "No window has been scored yet"
    : "The windows so far ended before the dashboard was listening";
}

/**
 * @param {View} view
 * @param {Chosen} chosen
 * @param {ScoreName} score
 * @param {() => void} redraw
 */
export function drawLearning(view, chosen, score, redraw) {
  const curves = view.readouts.map((readout) => doubles(readout.windows));
  const top = view.readouts.findIndex(({ name }) => name === chosen.name);
  const order = [...curves.keys()].filter((index) => index !== top).concat(top);
  /** @param {number} field */
  const valuesOf = (field) => curves.flatMap((curve) => Array.from(column(curve, field)));
  const [first, last] = extent(valuesOf(WINDOW.end));
  if (zoom && (zoom[1] < first || zoom[0] > last)) resetZoom();
  byId("unzoom").hidden = !zoom;
  explain(view.readouts[top], curves[top], Boolean(chosen.scores));

  const marks = Object.entries({ ...view.marks, retrain: chosen.retrains })
    .map(([kind, packed]) => /** @type {[string, Float64Array]} */ ([kind, doubles(packed)]));
  for (const [kind, bounds] of marks) byId(`key-${kind}`).hidden = !bounds.length;

  /** @type {(chart: Chart, field: number, title: string, mostTicks: number, more: object) => void} */
  const draw = (chart, field, title, mostTicks, more) => {
    const values = valuesOf(field);
    const ceiling = field === WINDOW.step ? Infinity : HOPELESS;
    const { floor, y } = logAxis(values, mostTicks, ceiling);
    const rows = joinCurves(order.map((index) => curves[index]), field, floor, ceiling);
    chart.draw(values.some((value) => value >= 0) ? rows : [], {
      x: { axisLabelFormatter: frameLabel, pixelsPerLabel: last > 1e3 * (last - first) ? 110 : 64 },
      y: { ...y, axisLabelWidth: 50 },
      ylabel: title,
      yLabelWidth: 14,
      logscale: true,
      strokeWidth: rows.length > 320 && !zoom ? 1.1 : 1.5,
      yRangePad: 0,
      dateWindow: zoom || [first, Math.max(last, first + 1)],
      colors: order.map((index) => seriesColour(view.readouts[index].colour)),
      connectSeparatedPoints: true,
      underlayCallback: backdrop(marks, curves[top], chart === scores ? LANE_PIXELS : 0),
      highlightCircleSize: 3,
      /** @type {(event: Event, frame: number) => void} */
      highlightCallback: (_, frame) => describe(view, curves, field, frame),
      unhighlightCallback: () => say("pointed", ""),
      ...more,
    });
  };

  byId("steps").hidden = !valuesOf(WINDOW.step).some((step) => step > 0);
  draw(steps, WINDOW.step, "step", 2, {});
  const title = score === "ser" && view.readouts[top].report.classes ? "error rate" : score.toUpperCase();
  draw(scores, WINDOW[score], title, 8, {
    interactionModel: MOUSE_ONLY,
    zoomCallback: (/** @type {number} */ from, /** @type {number} */ to) => {
      zoom = from > first || to < last ? [from, to] : null;
      redraw();
    },
  });
}
