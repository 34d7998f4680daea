// The chosen readout: its outputs, their histogram, and its weights.
import { Chart, seriesColour, shade, themeColour } from "./chart.js";
import { extent, figure, floats, say, whole } from "./dom.js";

const SYMBOL_COLOURS = ["#5b6ee1", "#2aa7b8", "#e3a72f", "#e2664f"];
const BINS = 100;
const MOST_BARS = 300;
const MOST_TICKS = 8;

const outputs = new Chart("outputs");
const histogram = new Chart("histogram");
const weights = new Chart("weights");

/**
 * An axis for the levels, with three quarters of a mean step to spare at each end.
 * @param {number[]} symbols
 */
function symbolAxis(symbols) {
  const [low, high] = extent(symbols);
  const margin = (0.75 * (high - low)) / (symbols.length - 1) || 1;
  const labelled = symbols.filter((_, index) => index % Math.ceil(symbols.length / MOST_TICKS) === 0);
  return {
    ticker: () => labelled.map((v) => ({ v, label: String(Number(v.toPrecision(4))) })),
    valueRange: [low - margin, high + margin],
  };
}

/**
 * @param {Chosen} chosen
 * @param {[number, number][]} pairs
 * @param {number[] | null} symbols
 * @param {string} colour
 */
function drawOutputs(chosen, pairs, symbols, colour) {
  const { end, length, frame } = chosen.pairs ? chosen.pairs.stretch : { end: 0, length: 0, frame: 0 };
  const shown = pairs.slice(end - Math.min(length, symbols ? 50 : length), end);
  const hasValue = shown.some((pair) => pair.some(Number.isFinite));
  /** @type {Row[]} */
  const rows = shown.map(([output, target], index) => [index - shown.length + 1, target, output]);
  outputs.draw(hasValue ? rows : [], {
    colors: [themeColour("command"), colour],
    xRangePad: 4,
    ...(symbols && {
      y: symbolAxis(symbols),
      series: { 1: { strokeWidth: 0.6 }, 2: { strokeWidth: 0, drawPoints: true, pointSize: 2.6 } },
    }),
  }, String(symbols));
  say("outputs-note", hasValue ? `grey: target · up to frame ${whole(frame)}` : "");
}

/**
 * Whatever lies outside the range counts in the outermost bins.
 * @param {number[][]} groups
 * @param {number[]} range
 * @returns {Row[]}
 */
function countInBins(groups, [low, high]) {
  const width = (high - low) / BINS;
  const counts = groups.map((values) => {
    const bins = new Array(BINS + 1).fill(0);
    for (const value of values) bins[Math.max(0, Math.min(Math.floor((value - low) / width), BINS - 1))]++;
    return bins;
  });
  return counts[0].map((_, bin) => [low + bin * width, ...counts.map((bins) => bins[bin])]);
}

/**
 * @param {[number, number][]} pairs
 * @param {number[] | null} symbols
 * @param {string} colour
 * @param {boolean} looped
 */
function drawHistogram(pairs, symbols, colour, looped) {
  const scored = pairs.filter((pair) => pair.every(Number.isFinite));
  const groups = symbols
    ? symbols.map((symbol) => scored.filter((pair) => pair[1] === Math.fround(symbol)).map((pair) => pair[0]))
    : [scored.map(([output, target]) => output - target)];
  // A few wild outputs must not squeeze the rest into one bin.
  const sizes = groups[0].map(Math.abs).sort((a, b) => a - b);
  const reach = Math.min(1.05 * sizes[sizes.length - 1], 3 * sizes[Math.floor(0.9 * sizes.length)]) || 1;
  const range = symbols ? symbolAxis(symbols).valueRange : [-reach, reach];
  histogram.draw(scored.length ? countInBins(groups, range) : [], {
    colors: symbols ? symbols.map((_, index) => SYMBOL_COLOURS[index % SYMBOL_COLOURS.length]) : [colour],
    stepPlot: true,
    fillGraph: true,
    fillAlpha: 0.55,
    strokeWidth: 0,
    includeZero: true,
    yRangePad: null,
    ...(symbols && {
      x: { ticker: symbolAxis(symbols).ticker },
      /** @type {(canvas: CanvasRenderingContext2D, area: Area, graph: Dygraph) => void} */
      underlayCallback: (canvas, area, graph) => {
        canvas.fillStyle = themeColour("command");
        for (const threshold of symbols.slice(1).map((level, index) => (symbols[index] + level) / 2)) {
          shade(canvas, area, graph, threshold, threshold);
        }
      },
    }),
  }, String(symbols));
  say("histogram-title", symbols ? "Outputs by symbol" : "Output minus target");
  const frames = looped ? "a loop, learned frames too" : `${whole(scored.length)} recent frames`;
  say("histogram-note", scored.length ? frames : "");
}

/**
 * @param {{drawingContext: CanvasRenderingContext2D, dygraph: Dygraph, color: string,
 *          points: {canvasx: number, canvasy: number}[], plotArea: Area}} plot
 */
function plotBars({ drawingContext, dygraph, color, points, plotArea }) {
  const zero = dygraph.toDomYCoord(0);
  const width = Math.max(1, (0.7 * plotArea.w) / points.length);
  drawingContext.fillStyle = color;
  for (const { canvasx, canvasy } of points) {
    drawingContext.fillRect(canvasx - width / 2, canvasy, width, zero - canvasy);
  }
}

/**
 * Where there are more weights than room for bars, each bar is the largest of its neighbours.
 * @param {Chosen} chosen
 * @param {string} colour
 */
function drawWeights(chosen, colour) {
  const all = floats(chosen.weights ? chosen.weights.values : "");
  // A layer's weights are followed by the gain of its output, which is on quite another scale.
  const ofLayer = chosen.weights && chosen.weights.from === "layer";
  const values = ofLayer ? all.subarray(0, -1) : all;
  const stride = Math.ceil(values.length / MOST_BARS);
  /** @type {Row[]} */
  const rows = [];
  for (let first = 0; first < values.length; first += stride) {
    const [low, high] = extent(values.subarray(first, first + stride));
    if (low <= high) rows.push([first, -low > high ? low : high]);
  }
  weights.draw(rows, {
    colors: [colour],
    plotter: plotBars,
    includeZero: true,
    dateWindow: [-stride, values.length],
    x: { axisLabelFormatter: (/** @type {number} */ x) => (x >= 0 && Number.isInteger(x) ? String(x) : "") },
  });
  const intercept = chosen.weights && chosen.weights.intercept;
  const note = ofLayer
    ? `the layer's · gain ${figure(all[values.length])} · offset ${figure(intercept)}`
    : `${values.length} features · intercept ${figure(intercept)}`;
  say("weights-note", rows.length ? note : "");
}

/**
 * @param {Chosen} chosen
 * @param {number} index of its colour
 * @param {ReadoutReport} report
 */
export function drawReadout(chosen, index, { symbols, test }) {
  const values = floats(chosen.pairs ? chosen.pairs.values : "").map((v) => (Number.isFinite(v) ? v : NaN));
  /** @type {[number, number][]} */
  const pairs = Array.from({ length: values.length / 2 }, (_, i) => [values[2 * i], values[2 * i + 1]]);
  drawOutputs(chosen, pairs, symbols, seriesColour(index));
  drawHistogram(pairs, symbols, seriesColour(index), Number(test.repeats) > 1);
  drawWeights(chosen, seriesColour(index));
}
