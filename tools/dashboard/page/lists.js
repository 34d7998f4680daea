// The table of readouts, and the lists of events.
import { seriesColour } from "./chart.js";
import { byId, element, figure, fill, percent, say, whole } from "./dom.js";
import { targetName } from "./tiles.js";

/**
 * @param {string} name
 * @param {ReadoutReport} report
 * @param {string | null} layer
 * @param {string[]} figures
 */
function tableRow(name, report, layer, figures) {
  const state = element("small", "", report.state, layer ? ` · analogue, ${layer}` : "");
  if (report.at_chance) state.append(" · ", element("span", "error", "at chance"));
  if (report.verified === false) state.append(" · ", element("span", "warning", "unverified"));
  return element("tr", "", element("td", "", element("span", "name", name), state),
    ...figures.map((value) => element("td", "", value)));
}

/**
 * @param {View} view
 * @param {Chosen} chosen
 * @param {ScoreName} score
 */
export function drawTable({ readouts, metrics }, chosen, score) {
  const tested = readouts.some(({ report }) => report.test.frames);
  const { classes } = readouts[0].report;
  const accuracy = classes && score === "ser";
  /** @param {Figure} value */
  const written = (value) => (accuracy && value !== null ? percent(1 - value) : figure(value));
  /** @type {[string, (report: ReadoutReport) => Figure][]} */
  const columns = [["latest", (report) => report[score]], ["training", (report) => report.train[score]]];
  if (tested) columns.push(["test", (report) => report.test[score]]);
  if (score === "ser" && !classes) {
    columns.push([tested ? "test BER" : "BER", (report) => report[tested ? "test" : "train"].ber]);
  }
  fill(byId("headings"), ["", ...columns.map(([heading]) => heading)].map((text) => element("th", "", text)));
  say("readouts-note", `${accuracy ? "accuracy" : score.toUpperCase()}${chosen.scores ? ", mean of the targets" : ""}`);

  /** @type {(name: string, report: ReadoutReport, layer: string | null) => HTMLElement} */
  const rowOf = (name, report, layer) =>
    tableRow(name, report, layer, columns.map(([, read]) => written(read(report))));
  const rows = readouts.map(({ name, report, colour, layer }) => {
    const row = rowOf(name, report, layer);
    row.tabIndex = 0;
    row.dataset.readout = name;
    row.style.setProperty("--series", seriesColour(colour));
    row.setAttribute("aria-current", String(name === chosen.name));
    return row;
  });
  if (metrics && metrics.baseline) {
    rows.push(rowOf(classes ? "no reservoir" : "linear baseline", metrics.baseline, null));
  }
  fill(byId("readouts"), rows);
}

/**
 * @param {Chosen} chosen
 * @param {ReadoutReport} report
 */
export function drawTargetChoice(chosen, report) {
  const select = /** @type {HTMLSelectElement} */ (byId("target"));
  const targets = chosen.targets || [];
  byId("target-choice").hidden = targets.length < 2;
  say("target-word", report.classes ? "class" : "target");
  fill(select, targets.map((_, index) => new Option(targetName(chosen, report, index), String(index))));
  if (document.activeElement !== select) select.value = String(chosen.target);
}

/**
 * @param {string} id
 * @param {RunEvent[]} events
 */
export function drawEvents(id, events) {
  const newestFirst = events.slice().reverse().sort((a, b) => b.timestamp - a.timestamp);
  fill(byId(id), newestFirst.map(({ timestamp, frame, level, readout, message }) => {
    const when = new Date(timestamp * 1000);
    const today = when.toDateString() === new Date().toDateString();
    const time = `${today ? "" : when.toDateString().slice(4, 11)}${when.toTimeString().slice(0, 8)}`;
    return element("li", level, element("small", "", `${time} · ${whole(frame)}`),
      readout ? `${readout}: ${message}` : message);
  }));
}
