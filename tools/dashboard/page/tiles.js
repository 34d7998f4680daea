// The figures to take in at a glance.
import { byId, element, figure, fill, percent, prefixed, whole } from "./dom.js";

/**
 * @param {string} title
 * @param {string} value
 * @param {(string | false | null)[]} details
 */
function tile(title, value, details, tone = "") {
  return element("div", "", element("dt", "", title),
    element("dd", "", element("strong", tone, value), element("small", "", details.filter(Boolean).join(" · "))));
}

/**
 * @param {Scores} scores
 * @param {ScoreName} score
 */
function evidence(scores, score) {
  const frames = `${prefixed(scores.frames)} frames`;
  return [
    score === "ser" && scores.ber !== null && `BER ${figure(scores.ber)}`,
    Number(scores.repeats) > 1
      ? `${frames}, each ${figure(scores.repeats)} times over`
      : `${score === "ser" ? `${whole(scores.errors || 0)} wrong in ` : ""}${frames}`,
  ];
}

/**
 * @param {string} title
 * @param {Scores} scores
 * @param {(string | false)[]} doubts
 */
function accuracyTile(title, { accuracy = null, accuracy_ci95: interval, errors, trials, frames }, doubts, tone = "") {
  if (!interval) return tile(title, "–", ["no decision has been scored yet"]);
  const count = `${whole(errors || 0)} wrong in ${whole(trials || frames)} ${trials ? "trials" : "frames"}`;
  return tile(title, percent(accuracy), [...doubts, count, `95%: ${interval.map(percent).join(" to ")}`], tone);
}

/**
 * @param {Chosen} chosen
 * @param {ReadoutReport} report
 * @param {number} index
 */
export function targetName({ targets }, report, index) {
  const column = targets ? targets[index] : index;
  if (report.classes) return report.classes[column];
  return report.test.memory_capacity === undefined ? String(column) : `${column}, delay ${column + 1}`;
}

/**
 * @param {Chosen} chosen
 * @param {ReadoutReport} report
 * @param {ScoreName} score
 * @param {ReadoutReport | null} baseline
 */
function scoreTiles(chosen, report, score, baseline) {
  const phase = report.state === "testing" && report.test[score] !== null ? "test" : "train";
  const all = report[phase];
  const own = chosen.scores ? chosen.scores[phase] : all;
  const accuracy = report.classes && score === "ser";
  const title = `${phase === "test" ? "Test" : "Training"} ${accuracy ? "accuracy" : score.toUpperCase()}`;
  const doubts = [
    report.at_chance && "no better than chance",
    report.verified === false && "unverified: the weights may know these frames",
  ];
  const tone = report.at_chance ? "error" : doubts[1] ? "warning" : "";
  const tiles = [];
  if (accuracy) {
    tiles.push(accuracyTile(`${title} · ${chosen.name}`, all, doubts, tone));
    if (baseline) tiles.push(accuracyTile("With no reservoir", baseline[phase], []));
  } else if (chosen.scores) {
    tiles.push(tile(`${title} · ${chosen.name}`, figure(own[score]),
      [`target ${targetName(chosen, report, chosen.target)}`, ...doubts, ...evidence(own, score)], tone));
    tiles.push(tile(`${title} · all targets`, figure(all[score]), ["their mean"], tone));
  } else if (phase === "test") {
    tiles.push(tile(`${title} · ${chosen.name}`, figure(own[score]), [...doubts, ...evidence(own, score)], tone));
  } else {
    tiles.push(tile(`${score.toUpperCase()} · ${chosen.name}`, figure(report[score]),
      [...doubts, `${report.state}, latest window`, own[score] !== null && `${figure(own[score])} so far`], tone));
  }
  if (all.memory_capacity !== undefined) {
    tiles.push(tile("Memory capacity", figure(all.memory_capacity), [phase === "test" ? "tested" : "in training"]));
  }
  return tiles;
}

/**
 * @param {NonNullable<Metrics["framer"]>} framer
 * @param {Metrics} metrics
 */
function framerTiles({ locked, ppm, latency, clipping, clipped_samples: samples }, { frame, reasons }) {
  const explained = reasons.some(({ kind }) => kind === "unlocked" || kind === "no_lock");
  const timing = [ppm !== null && `${figure(ppm)} ppm`, latency !== null && `${prefixed(latency, "s")} late`];
  const lock = locked
    ? tile("Framer", "Locked", timing, "good")
    : tile("Framer", "No lock", [explained && "see above"], "error");
  if (!frame || clipping === null) return [lock];
  const details = [`of the samples${clipping ? `, in ${percent(clipping)} of the frames` : ""}`];
  return [lock, tile("Clipping", percent(samples), details, clipping ? "warning" : "")];
}

/** @param {string} state */
function layerTile(state) {
  const tone = state === "in use" ? "good" : state === "probing" ? "warning" : "error";
  return tile("Analogue layer", state[0].toUpperCase() + state.slice(1), ["scores are of its measured output"], tone);
}

/** @param {Metrics["source"]} source */
function benchTile({ calls, failed_calls: failed }) {
  return tile("Bench", prefixed(calls), [`calls answered, ${whole(failed)} failed`], failed ? "warning" : "");
}

/** @param {NonNullable<Metrics["recording"]>} recording */
function recordingTile({ frames, lost_frames: lost, error }) {
  if (error) return tile("Recording", "Failed", [error], "error");
  return tile("Recording", prefixed(frames), [`frames, ${whole(lost)} lost`], lost ? "warning" : "");
}

/**
 * @param {Metrics} metrics
 * @param {Chosen} chosen
 * @param {ReadoutReport} report
 * @param {ScoreName} score
 * @param {string | null} layer
 */
export function drawTiles(metrics, chosen, report, score, layer) {
  const { source, latency, dropped_frames: dropped } = metrics;
  const losses = source.lost_samples || source.underruns
    ? [`${prefixed(source.lost_samples)} samples`, `${whole(source.underruns)} underruns`]
    : [`of ${prefixed(metrics.frame)} frames`];
  fill(byId("glance"), [
    ...scoreTiles(chosen, report, score, metrics.baseline).map((made) => Object.assign(made, { className: "result" })),
    ...(layer ? [layerTile(layer)] : []),
    source.waiting
      ? tile("Rate", "Waiting", ["for the source"], "error")
      : tile("Rate", prefixed(metrics.rate, "Hz"), ["frames a second"]),
    ...(source.calls || source.failed_calls ? [benchTile(source)] : []),
    tile("Latency", prefixed(latency.p50, "s"), [`99% within ${prefixed(latency.p99, "s")}`]),
    tile("Dropped", whole(dropped), losses, dropped || source.underruns ? "warning" : ""),
    ...(metrics.framer ? framerTiles(metrics.framer, metrics) : []),
    ...(metrics.recording ? [recordingTile(metrics.recording)] : []),
  ]);
}
