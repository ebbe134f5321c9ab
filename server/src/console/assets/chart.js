// The live chart on a stream's page: it polls counters and draws the last minute.

/** @typedef {{ time: number, counters: Record<string, number> }} Sample */

const POLL_MS = 1000;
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
    return samples.map(({ time, counters }) => ({ time, value: counters.backlog }));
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
  if (!latest) return;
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

/** @param {HTMLElement} chart */
async function poll(chart) {
  const panels = chart.querySelectorAll("[data-series]");
  if (!document.hidden) {
    try {
      const response = await fetch(chart.dataset.source ?? "", { redirect: "error" });
      const sample = { counters: await response.json(), time: performance.now() };
      samples = [...samples.filter(({ time }) => sample.time - time <= WINDOW_MS), sample];
      panels.forEach(draw);
      chart.querySelector("[data-length]")?.replaceChildren(figure(sample.counters.length));
      chart.querySelector("[data-stored]")?.replaceChildren(`${sample.counters.stored} stored`);
    } catch {
      panels.forEach((panel) => label(panel, "—", "Cannot be read now"));
    }
  }
  setTimeout(poll, POLL_MS, chart);
}

const chart = document.getElementById("chart");
if (chart) void poll(chart);
