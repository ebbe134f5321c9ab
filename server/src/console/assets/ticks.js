// Ticking rows. Ticks belong to IDs, never to positions, since the list changes between two loads.

import { all } from "./dom.js";

const ticks = all(document, "[data-tick]", HTMLInputElement);
const [tickAll] = all(document, "[data-ticks-all]", HTMLInputElement);

/** @returns {string[]} */
export function tickedIds() {
  return ticks.filter((tick) => tick.checked).map((tick) => tick.value);
}

/** @returns {string[]} */
function savedTicks() {
  return history.state?.ticks ?? [];
}

/** @param {string[]} ids */
function setTicks(ids) {
  const wanted = new Set(ids);
  for (const tick of ticks) tick.checked = wanted.has(tick.value);
  showTicks();
}

function showTicks() {
  const ids = tickedIds();
  const count = `${ids.length.toLocaleString("en")} ${ids.length === 1 ? "entry" : "entries"}`;
  for (const label of all(document, "[data-ticked]", HTMLElement)) {
    label.textContent = ids.length ? count : "";
  }
  for (const button of all(document, "[data-needs-ticks]", HTMLButtonElement)) {
    button.disabled = !ids.length;
  }
  if (tickAll) {
    tickAll.checked = ids.length === ticks.length;
    tickAll.indeterminate = ids.length > 0 && !tickAll.checked;
  }
  // The history entry keeps them through Back and a reload, and no other tab shares it.
  if (String(ids) !== String(savedTicks())) history.replaceState({ ticks: ids }, "");
}

export function watchTicks() {
  /** @type {number | undefined} */
  let previous;
  ticks.forEach((tick, index) => {
    tick.addEventListener("click", (event) => {
      const from = event.shiftKey ? (previous ?? index) : index;
      for (const between of ticks.slice(Math.min(from, index), Math.max(from, index) + 1)) {
        between.checked = tick.checked;
      }
      previous = index;
      showTicks();
    });
  });
  tickAll?.addEventListener("change", () => {
    setTicks(tickAll.checked ? ticks.map((tick) => tick.value) : []);
  });
  // This comes after whatever a browser restores by itself, and replaces it.
  addEventListener("pageshow", () => setTicks(savedTicks()));
}
