// What every page runs. The server checks everything again.

import { watchDialogs } from "./dialogs.js";
import { all } from "./dom.js";
import { watchTicks } from "./ticks.js";

/** Moves the focus to the outcome of a write, which a reload does not show again. */
function announceOutcome() {
  const outcome = document.getElementById("outcome");
  if (outcome) {
    outcome.focus();
    history.replaceState(history.state, "", location.href.replace(/&done=[\d-]+/, ""));
  }
}

/** @param {HTMLDetailsElement} menu */
function watchMenu(menu) {
  addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && menu.open) {
      menu.open = false;
      menu.querySelector("summary")?.focus();
    }
  });
  addEventListener("click", ({ target }) => {
    menu.open &&= target instanceof Node && menu.contains(target);
  });
}

/**
 * A table's headings stay in view just below its toolbar, whose height depends on the window.
 * @param {HTMLElement} toolbar
 */
function watchToolbar(toolbar) {
  const measure = () => {
    document.documentElement.style.setProperty("--toolbar", `${toolbar.offsetHeight}px`);
  };
  new ResizeObserver(measure).observe(toolbar);
}

/**
 * Scrolls a long list of links to the current one, and leaves the page where it is.
 * @param {HTMLElement} list
 */
function revealCurrent(list) {
  const [current] = all(list, "[aria-current]", HTMLElement);
  if (current) list.scrollTop = current.offsetTop - (list.clientHeight - current.offsetHeight) / 2;
}

watchTicks();
watchDialogs();
all(document, ".menu", HTMLDetailsElement).forEach(watchMenu);
all(document, ".toolbar", HTMLElement).forEach(watchToolbar);
all(document, ".tabs, .picker ul", HTMLElement).forEach(revealCurrent);
announceOutcome();
// A page that a browser has kept for Back shows old figures, and perhaps an open dialog.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});
