// The parts that are text: the tiles, the table of readouts and the events.
import { seriesColour } from "./chart.js";
import { byId, element, figure, fill, prefixed, whole } from "./dom.js";

/**
 * @param {string} title
 * @param {string} value
 * @param {string} detail
 */
function tile(title, value, detail, tone = "") {
  return element("div", "", element("dt", "", title),
    element("dd", "", element("strong", tone, value), element("small", "", detail)));
}

/**
 * @param {string} name
 * @param {ReadoutReport} report
 * @param {ScoreName} score
 */
function scoreTile(name, report, score) {
  const { test } = report;
  const title = score.toUpperCase();
  const unverified = report.verified === false ? "unverified: the weights may know these frames · " : "";
  const doubts = report.at_chance ? `no better than chance · ${unverified}` : unverified;
  const tone = report.at_chance ? "error" : unverified && "warning";
  if (report.state !== "testing" || test[score] === null) {
    return tile(`${title} · ${name}`, figure(report[score]), `${doubts}${report.state}, latest window`, tone);
  }
  const frames = `${prefixed(test.frames)} frames`;
  const extentOfTest = test.repeats && test.repeats > 1
    ? `${frames}, each ${figure(test.repeats)} times over`
    : `${score === "ser" ? `${whole(test.errors || 0)} wrong in ` : ""}${frames}`;
  const ber = score === "ser" && test.ber !== null ? `BER ${figure(test.ber)} · ` : "";
  return tile(`Test ${title} · ${name}`, figure(test[score]), `${doubts}${ber}${extentOfTest}`, tone);
}

/** @param {NonNullable<Metrics["framer"]>} framer */
function framerTiles({ locked, ppm, latency, clipping }) {
  const timing = `${figure(ppm)} ppm · ${prefixed(latency, "s")} late`;
  const share = clipping === null ? "–" : `${figure(100 * clipping)}%`;
  return [
    tile("Framer", locked ? "Locked" : "No lock", locked ? timing : "see the events", locked ? "good" : "error"),
    tile("Clipping", share, "of the samples", clipping ? "warning" : ""),
  ];
}

/** @param {NonNullable<Metrics["recording"]>} recording */
function recordingTile({ frames, lost_frames: lost, error }) {
  if (error) return tile("Recording", "Failed", error, "error");
  return tile("Recording", prefixed(frames), `frames, ${whole(lost)} lost`, lost ? "warning" : "");
}

/**
 * @param {Metrics} metrics
 * @param {View["readouts"][0]} readout
 * @param {ScoreName} score
 */
export function drawTiles(metrics, readout, score) {
  const { source, latency, dropped_frames: dropped } = metrics;
  const losses = source.lost_samples || source.underruns
    ? `${prefixed(source.lost_samples)} samples · ${whole(source.underruns)} underruns`
    : `of ${prefixed(metrics.frame)} frames`;
  fill(byId("glance"), [
    scoreTile(readout.name, readout.report, score),
    source.waiting
      ? tile("Rate", "Waiting", "for the source", "error")
      : tile("Rate", prefixed(metrics.rate, "Hz"), "frames a second"),
    tile("Latency", prefixed(latency.p50, "s"), `99% within ${prefixed(latency.p99, "s")}`),
    tile("Dropped", whole(dropped), losses, dropped || source.underruns ? "warning" : ""),
    ...(metrics.framer ? framerTiles(metrics.framer) : []),
    ...(metrics.recording ? [recordingTile(metrics.recording)] : []),
  ]);
}

/**
 * @param {string} name
 * @param {ReadoutReport} report
 * @param {ScoreName} score
 */
function tableRow(name, report, score) {
  const scores = [report[score], report.test[score], ...(score === "ser" ? [report.test.ber] : [])];
  const cells = [name, report.at_chance ? "at chance" : report.state, ...scores.map(figure)];
  const row = element("tr", "", ...cells.map((cell) => element("td", "", cell)));
  row.title = name;
  return row;
}

/**
 * @param {View} view
 * @param {ScoreName} score
 * @param {number} chosen
 */
export function drawTable({ readouts, metrics }, score, chosen) {
  const title = score.toUpperCase();
  const headings = ["", "state", `latest ${title}`, `test ${title}`, ...(score === "ser" ? ["BER"] : [])];
  fill(byId("headings"), headings.map((text) => element("th", "", text)));
  const rows = readouts.map(({ name, report }, index) => {
    const row = tableRow(name, report, score);
    row.tabIndex = 0;
    row.dataset.readout = name;
    row.style.setProperty("--series", seriesColour(index));
    row.setAttribute("aria-current", String(index === chosen));
    return row;
  });
  if (metrics && metrics.baseline) rows.push(tableRow("linear baseline", metrics.baseline, score));
  fill(byId("readouts"), rows);
}

/** @param {Chosen} chosen */
export function drawTargetChoice({ targets, target }) {
  const select = /** @type {HTMLSelectElement} */ (byId("target"));
  byId("target-choice").hidden = !targets || targets.length < 2;
  fill(select, (targets || []).map((number, index) => new Option(String(number), String(index))));
  if (document.activeElement !== select) select.value = String(target);
}

/** @param {RunEvent[]} events */
export function drawEvents(events) {
  const newestFirst = events.slice().reverse().sort((a, b) => b.timestamp - a.timestamp);
  fill(byId("events"), newestFirst.map(({ timestamp, frame, level, readout, message }) => {
    const when = new Date(timestamp * 1000);
    const today = when.toDateString() === new Date().toDateString();
    const time = `${today ? "" : when.toDateString().slice(4, 11)}${when.toTimeString().slice(0, 8)}`;
    return element("li", level, element("small", "", `${time} · ${whole(frame)}`),
      readout ? `${readout}: ${message}` : message);
  }));
}
