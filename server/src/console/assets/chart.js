// The live part of a stream's page. Each poll brings the chart and the tables of groups and
// consumers up to date together, or marks them all as stale.

import { problemIn } from "./dom.js";

/** @typedef {{ time: number, counters: Record<string, number> }} Sample */

const POLL_MS = 1000;
const POLL_TIMEOUT_MS = 3000;
const WINDOW_MS = 60_000;
// The view box of each drawing.
const WIDTH = 120;
const HEIGHT = 40;

/** @type {Sample[]} */
let samples = [];

/**
 * The backlog as it is, and the other counters as rates.
 * @param {string} series
 * @returns {{ time: number, value: number }[]}
 */
function pointsOf(series) {
  if (series === "backlog") {
    const known = samples.filter(({ counters }) => counters.backlog !== null);
    return known.map(({ time, counters }) => ({ time, value: counters.backlog }));
  }
  return samples.slice(1).map(({ time, counters }, index) => {
    const before = samples[index];
    // A restart, or a stream made anew, sets a counter back.
    const change = Math.max(0, counters[series] - before.counters[series]);
    return { time, value: (change * 1000) / (time - before.time) };
  });
}

/** @param {number} value */
function figure(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/**
 * @param {Element} panel
 * @param {string} latest
 * @param {string} caption
 */
function label(panel, latest, caption) {
  panel.querySelector("[data-latest]")?.replaceChildren(latest);
  panel.querySelector("[data-caption]")?.replaceChildren(caption);
}

/** @param {Element} panel */
function draw(panel) {
  const points = pointsOf(panel.getAttribute("data-series") ?? "");
  const latest = points.at(-1);
  if (!latest || latest.time !== samples.at(-1)?.time) {
    label(panel, "…", "Last minute");
    return;
  }
  const peak = Math.max(...points.map(({ value }) => value));
  const places = points.map(({ time, value }) => [
    WIDTH * (1 - (latest.time - time) / WINDOW_MS),
    HEIGHT - 1 - ((HEIGHT - 4) * value) / (peak || 1),
  ]);
  const area = [[places[0][0], HEIGHT], ...places, [WIDTH, HEIGHT]];
  panel.querySelector("polyline")?.setAttribute("points", places.join(" "));
  panel.querySelector("polygon")?.setAttribute("points", area.join(" "));
  label(panel, figure(latest.value), `Last minute, peak ${figure(peak)}`);
}

/**
 * Makes `shown` like `fresh` with few changes, so that focus and scrolling stay where they are.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode())) {
    shown.replaceWith(fresh);
    return;
  }
  const [before, after] = [Array.from(shown.childNodes), Array.from(fresh.childNodes)];
  after.forEach((node, at) => (before[at] ? update(before[at], node) : shown.appendChild(node)));
  for (const node of before.slice(after.length)) node.remove();
}

/**
 * Shows the latest figures, or gives the reason why they cannot be had.
 * @param {HTMLElement} chart
 * @returns {Promise<string | undefined>}
 */
async function refresh(chart) {
  if (document.hidden) return "The page was in the background.";
  let counters;
  try {
    const signal = AbortSignal.timeout(POLL_TIMEOUT_MS);
    const response = await fetch(chart.dataset.source ?? "", { redirect: "manual", signal });
    if (response.type === "opaqueredirect") return "Your session has ended. Reload to sign in.";
    if (!response.ok) return await problemIn(response);
    counters = await response.json();
  } catch (error) {
    const hasTimedOut = error instanceof DOMException && error.name === "TimeoutError";
    return hasTimedOut ? "The daemon is not answering." : "The daemon cannot be reached.";
  }
  const sample = { counters, time: performance.now() };
  samples = [...samples.filter(({ time }) => sample.time - time <= WINDOW_MS), sample];
  chart.querySelectorAll("[data-series]").forEach(draw);
  chart.querySelector("[data-length]")?.replaceChildren(figure(counters.length));
  chart.querySelector("[data-stored]")?.replaceChildren(`${counters.stored} stored`);
  chart.dataset.time = counters.time;
  const tables = new DOMParser().parseFromString(counters.tables, "text/html");
  for (const fresh of tables.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    if (shown) update(shown, fresh);
  }
  return undefined;
}

/** @param {HTMLElement} chart */
async function poll(chart) {
  const obstacle = await refresh(chart);
  document.body.classList.toggle("stale", obstacle !== undefined);
  const status = document.getElementById("freshness");
  const text = obstacle ? `Stale: these figures are from ${chart.dataset.time} UTC. ${obstacle}` : "";
  // A screen reader announces every change, even to the same text.
  if (status && status.textContent !== text) status.textContent = text;
  if (obstacle) {
    // A rate across the gap would be no one's present rate.
    samples = [];
    chart.querySelectorAll("[data-series]").forEach((panel) => label(panel, "—", "Not live"));
  }
  setTimeout(poll, POLL_MS, chart);
}

const chart = document.getElementById("chart");
if (chart) void poll(chart);
