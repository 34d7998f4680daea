// Which classes the chosen readout takes for which.
import { byId, element, fill, say, whole } from "./dom.js";

const MOST_IN_MATRIX = 20;
const MOST_IN_LIST = 10;

/**
 * Rows and columns are in the same order, so a number can stand for a long name.
 * @param {string[]} classes
 * @param {number[][]} counts
 */
function matrix(classes, counts) {
  const short = classes.every((name) => name.length <= 3);
  const head = element("tr", "", element("th", ""),
    ...classes.map((name, index) => element("th", "", short ? name : String(index + 1))));
  return [head, ...counts.map((row, label) => {
    const all = row.reduce((sum, count) => sum + count, 0);
    const cells = row.map((count, decision) => {
      const cell = element("td", decision === label ? "right" : "wrong", count ? whole(count) : "·");
      cell.style.setProperty("--share", count ? (0.12 + (0.4 * count) / all).toFixed(2) : "0");
      return cell;
    });
    const number = short ? [] : [element("small", "", `${label + 1} `)];
    return element("tr", "", element("th", "", ...number, element("bdi", "", classes[label])), ...cells);
  })];
}

/**
 * @param {string[]} classes
 * @param {number[][]} counts
 */
function commonestMistakes(classes, counts) {
  return counts.flatMap((row, label) => row.map((count, decision) => ({ count, label, decision })))
    .filter(({ count, label, decision }) => count && label !== decision)
    .sort((a, b) => b.count - a.count)
    .slice(0, MOST_IN_LIST)
    .map(({ count, label, decision }) => element("tr", "",
      element("th", "", element("bdi", "", classes[label]), " taken for ", element("bdi", "", classes[decision])),
      element("td", "", whole(count))));
}

/**
 * @param {Chosen} chosen
 * @param {ReadoutReport} report
 */
export function drawConfusion({ confusion }, { classes, state }) {
  byId("confusion-panel").hidden = !classes;
  byId("histogram-panel").hidden = Boolean(classes);
  if (!classes || !confusion) return;
  const fits = classes.length <= MOST_IN_MATRIX;
  fill(byId("confusion"), (fits ? matrix : commonestMistakes)(classes, confusion));
  say("confusion-note",
    `${state === "testing" ? "test" : "training"} · ${fits ? "labels down, decisions across" : "commonest mistakes"}`);
}
