// The table of readouts, and the lists of events.
import { seriesColour } from "./chart.js";
import { byId, element, figure, fill, say, whole } from "./dom.js";
import { targetName } from "./tiles.js";

/**
 * @param {string} name
 * @param {ReadoutReport} report
 * @param {Figure[]} figures
 */
function tableRow(name, report, figures) {
  const state = element("small", "", report.state);
  if (report.at_chance) state.append(" · ", element("span", "error", "at chance"));
  if (report.verified === false) state.append(" · ", element("span", "warning", "unverified"));
  return element("tr", "", element("td", "", element("span", "name", name), state),
    ...figures.map((value) => element("td", "", figure(value))));
}

/**
 * @param {View} view
 * @param {Chosen} chosen
 * @param {ScoreName} score
 */
export function drawTable({ readouts, metrics }, chosen, score) {
  const tested = readouts.some(({ report }) => report.test.frames);
  /** @type {[string, (report: ReadoutReport) => Figure][]} */
  const columns = [["latest", (report) => report[score]], ["training", (report) => report.train[score]]];
  if (tested) columns.push(["test", (report) => report.test[score]]);
  if (score === "ser") columns.push([tested ? "test BER" : "BER", (report) => report[tested ? "test" : "train"].ber]);
  fill(byId("headings"), ["", ...columns.map(([heading]) => heading)].map((text) => element("th", "", text)));
  say("readouts-note", `${score.toUpperCase()}${chosen.scores ? ", mean of the targets" : ""}`);

  /** @type {(name: string, report: ReadoutReport) => HTMLElement} */
  const rowOf = (name, report) => tableRow(name, report, columns.map(([, read]) => read(report)));
  const rows = readouts.map(({ name, report, colour }) => {
    const row = rowOf(name, report);
    row.tabIndex = 0;
    row.dataset.readout = name;
    row.style.setProperty("--series", seriesColour(colour));
    row.setAttribute("aria-current", String(name === chosen.name));
    return row;
  });
  if (metrics && metrics.baseline) rows.push(rowOf("linear baseline", metrics.baseline));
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
