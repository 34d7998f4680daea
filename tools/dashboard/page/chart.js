// The look that all plots share, on top of dygraphs.
import { byId, element, prefixed } from "./dom.js";

// The page has a key of its own.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

const SERIES = ["#3b82f6", "#f08a24", "#22a86b", "#e0529c", "#a07cf0", "#c4a818", "#18b0d0", "#b5714f"];

/** @param {number} index */
export const seriesColour = (index) => SERIES[index % SERIES.length];

/**
 * A colour of the style sheet, which follows the light or dark theme.
 * @param {string} name
 */
export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @param {number} frame */
export const frameLabel = (frame) => prefixed(frame, "", 12);

/** @param {number} value */
function valueLabel(value) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(5));
  return size && (size < 1e-3 || size >= 1e5) ? rounded.toExponential() : String(rounded);
}

/**
 * Shades the plot from one x to another, and is at least a line wide.
 * @param {CanvasRenderingContext2D} canvas
 * @param {Area} area
 * @param {Dygraph} graph
 * @param {number} from
 * @param {number} to
 */
export function shade(canvas, area, graph, from, to) {
  const left = Math.max(Math.round(graph.toDomXCoord(from)), area.x);
  const right = Math.min(Math.round(graph.toDomXCoord(to)), area.x + area.w);
  if (right >= left) canvas.fillRect(left, area.y, Math.max(right - left, 1), area.h);
}

export class Chart {
  /** @param {string} id */
  constructor(id) {
    this.box = byId(id);
    this.plot = this.box.appendChild(element("div", "plot"));
    /** @type {Dygraph | null} */
    this.graph = null;
    this.style = "";
    new ResizeObserver(() => this.graph && this.graph.resize()).observe(this.box);
  }

  /**
   * Series are called "1", "2" and so on, since dygraphs would take users' names for HTML.
   * @param {Row[]} rows
   * @param {{x?: object, y?: object} & Record<string, unknown>} options
   * @param {string} style dygraphs remembers options, so a plot of another style starts afresh
   */
  draw(rows, { x, y, ...options } = {}, style = "") {
    this.box.classList.toggle("empty", rows.length === 0);
    if (!rows.length && this.graph) {
      this.graph.destroy();
      this.graph = null;
    }
    if (!rows.length || !this.box.clientWidth) return;
    const line = themeColour("line");
    const axis = { axisLineColor: line, gridLineColor: line, axisLabelFormatter: valueLabel };
    const all = {
      labels: rows[0].map((_, index) => String(index)),
      interactionModel: {},
      highlightCircleSize: 0,
      strokeWidth: 1.5,
      gridLineWidth: 1,
      axisLabelFontSize: 11,
      rightGap: 12,
      yRangePad: 6,
      axes: {
        x: { ...axis, drawGrid: false, pixelsPerLabel: 50, axisLabelWidth: 36, ...x },
        y: { ...axis, axisLabelWidth: 42, pixelsPerLabel: 28, ...y },
      },
      ...options,
    };
    if (this.graph && style === this.style) {
      this.graph.updateOptions({ ...all, file: rows });
    } else {
      if (this.graph) this.graph.destroy();
      this.graph = new Dygraph(this.plot, rows, all);
      this.style = style;
    }
  }
}
