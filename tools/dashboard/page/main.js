// Asks the server for a view a few times a second, and hands it to the panels.
import { drawConfusion } from "./confusion.js";
import { byId, duration, press, say, whole } from "./dom.js";
import { drawLearning, resetZoom } from "./learning.js";
import { drawEvents, drawTable, drawTargetChoice } from "./lists.js";
import { drawReadout } from "./readout.js";
import { drawStates, drawTrace } from "./reservoir.js";
import { drawTiles } from "./tiles.js";

const ASK_EVERY_MS = 200;
const PATIENCE_MS = 4000;
const NO_STREAM = "Outputs, states and the trace need the stream: see publish.stream and --stream.";

/** @type {Choice} */
const FIRST_CHOICE = { readout: "", target: "0", span: "whole", score: "ser", scale: "common" };
const choice = { ...FIRST_CHOICE };
/** @type {View | null} */
let shown = null;
let paused = false;

/**
 * @param {string} state
 * @param {string} notice
 */
function showState(state, notice) {
  const word = state[0].toUpperCase() + state.slice(1);
  document.body.dataset.state = state;
  document.title = state === "live" ? "reservoird" : `${word} · reservoird`;
  say("state", word);
  say("notice", notice);
  byId("notice").hidden = !notice;
}

/** @param {View} view */
function showLink({ link, metrics, events }) {
  const age = duration(link.silence || 0);
  if (!metrics) {
    showState("waiting", `Waiting for a daemon: ${link.problem || "no metrics yet"}.`);
  } else if (link.state === "finished") {
    showState("finished", `The run ended ${age} ago. The next one will appear here.`);
  } else if (link.state === "failed") {
    const why = events.map(({ error }) => error).find(Boolean) || "the daemon's log says why";
    showState("failed", `The run failed ${age} ago: ${why}.`);
  } else if (link.state !== "live") {
    showState("stale", `What you see is ${age} old: ${link.problem || "the daemon is silent"}.`);
  } else {
    showState("live", link.has_stream ? "" : NO_STREAM);
  }
}

function draw() {
  byId("panels").hidden = !shown || !shown.chosen;
  if (!shown || !shown.metrics || !shown.chosen) {
    say("progress", "");
    return;
  }
  const { metrics, readouts, chosen } = shown;
  const { report, colour, layer } = readouts[readouts.findIndex(({ name }) => name === chosen.name)];
  const decides = report.symbols || report.classes;
  const score = decides && choice.score === "ser" ? "ser" : "nmse";
  byId("score").hidden = !decides;
  say("ser", report.classes ? "Errors" : "SER");
  press("score", score);
  press("span", choice.span);
  press("scale", choice.scale);
  say("progress", `frame ${whole(metrics.frame)} · ${duration(metrics.seconds)} · generation ${metrics.generation}`);
  drawEvents("reasons", metrics.reasons.filter(({ level }) => level !== "info"));
  drawTiles(metrics, chosen, report, score, layer);
  drawTable(shown, chosen, score);
  drawTargetChoice(chosen, report);
  drawEvents("events", shown.events);
  drawLearning(shown, chosen, score, draw);
  drawReadout(chosen, colour, report);
  drawConfusion(chosen, report);
  drawStates(shown.states, choice.scale === "own");
  drawTrace(shown);
}

/** @returns {Promise<View | null>} */
async function fetchView() {
  const query = new URLSearchParams({ readout: choice.readout, target: choice.target, span: choice.span });
  const patience = new AbortController();
  setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`view?${query}`, { signal: patience.signal });
    return await response.json();
  } catch (error) {
    return null;
  }
}

async function refresh() {
  const view = await fetchView();
  if (paused) return;
  if (view && shown && view.started !== shown.started) {
    // It was asked for with the last run's choices, so it is not drawn.
    Object.assign(choice, FIRST_CHOICE);
    byId("target").blur();
    resetZoom();
    shown = null;
    draw();
    await refresh();
  } else if (view) {
    showLink(view);
    shown = view;
    draw();
  } else {
    showState("stale", "What you see is old: the dashboard does not answer.");
  }
}

async function keepRefreshing() {
  const started = performance.now();
  try {
    if (!paused && !document.hidden) await refresh();
  } finally {
    // A slow computer or link gets as long to rest as it took.
    const taken = performance.now() - started;
    setTimeout(keepRefreshing, Math.max(ASK_EVERY_MS - taken, Math.min(taken, 1000)));
  }
}

/** @param {boolean} wanted */
function pause(wanted) {
  paused = wanted;
  say("pause", paused ? "Resume" : "Pause");
  if (paused) showState("paused", "");
}

/**
 * @param {keyof Choice} key
 * @param {string} value
 */
function choose(key, value) {
  choice[key] = value;
  if (key === "span") resetZoom();
  if (key === "score" || key === "scale") draw();
  else pause(false);
}

/** @param {Event} event */
function chooseReadout(event) {
  const row = /** @type {HTMLElement} */ (event.target).closest("tr");
  if (row && row.dataset.readout) choose("readout", row.dataset.readout);
}

for (const key of /** @type {const} */ (["score", "span", "scale"])) {
  for (const button of byId(key).querySelectorAll("button")) button.onclick = () => choose(key, button.value);
}
byId("readouts").onclick = chooseReadout;
byId("readouts").addEventListener("keydown", (event) => event.key === "Enter" && chooseReadout(event));
byId("target").onchange = (event) => choose("target", /** @type {HTMLSelectElement} */ (event.target).value);
byId("unzoom").onclick = () => {
  resetZoom();
  draw();
};
byId("pause").onclick = () => pause(!paused);
keepRefreshing();
