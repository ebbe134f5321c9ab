// Ticking rows, and the dialogs that act on them. The server checks everything again.

/**
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(root, selector, type) {
  return [...root.querySelectorAll(selector)].flatMap((it) => (it instanceof type ? [it] : []));
}

const ticks = all(document, "[data-tick]", HTMLInputElement);
const [tickAll] = all(document, "[data-ticks-all]", HTMLInputElement);

function showTicks() {
  const ids = ticks.filter((tick) => tick.checked).map((tick) => tick.value);
  const count = `${ids.length.toLocaleString("en")} ${ids.length === 1 ? "entry" : "entries"}`;
  for (const label of all(document, "[data-ticked]", HTMLElement)) {
    label.textContent = ids.length ? count : "";
  }
  for (const button of all(document, "[data-needs-ticks]", HTMLButtonElement)) {
    button.disabled = !ids.length;
  }
  for (const field of all(document, "[name=ids]", HTMLInputElement)) {
    field.value = ids.join(" ");
  }
  if (tickAll) {
    tickAll.checked = ids.length === ticks.length;
    tickAll.indeterminate = ids.length > 0 && !tickAll.checked;
  }
}

function watchTicks() {
  let previous = 0;
  ticks.forEach((tick, index) => {
    tick.addEventListener("click", (event) => {
      const from = event.shiftKey ? previous : index;
      for (const between of ticks.slice(Math.min(from, index), Math.max(from, index) + 1)) {
        between.checked = tick.checked;
      }
      previous = index;
      showTicks();
    });
  });
  tickAll?.addEventListener("change", () => {
    for (const tick of ticks) tick.checked = tickAll.checked;
    showTicks();
  });
  // A browser restores ticks when it goes back to a page.
  addEventListener("pageshow", showTicks);
}

/**
 * Enables the fields that the form's other values call for.
 * @param {HTMLFormElement} form
 */
function adapt(form) {
  const values = new FormData(form);
  const minIdle = values.get("min-idle");
  const isZero = minIdle !== "" && Number(minIdle) < 0.001;
  for (const confirmation of all(form, "[data-confirms-zero]", HTMLElement)) {
    confirmation.hidden = !isZero;
    for (const box of all(confirmation, "input", HTMLInputElement)) {
      box.disabled = !isZero;
      box.checked &&= isZero;
    }
  }
  for (const field of all(form, "[data-for-choice]", HTMLInputElement)) {
    field.disabled = field.dataset.forChoice !== values.get("by");
  }
}

/**
 * Posts the form, and goes to the outcome or gives the reason why not.
 * @param {HTMLFormElement} form
 * @returns {Promise<string | undefined>}
 */
async function post(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  try {
    const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(fields) });
    if (response.redirected) {
      location.assign(response.url);
      return undefined;
    }
    const text = await response.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    return page.getElementById("problem")?.textContent ?? text;
  } catch {
    return "The daemon did not answer. The audit trail shows whether the write was made.";
  }
}

/** @param {HTMLDialogElement} dialog */
function watchDialog(dialog) {
  const [form] = all(dialog, "form", HTMLFormElement);
  const [submit] = all(dialog, "[type=submit]", HTMLButtonElement);
  const [refusal] = all(dialog, "[role=alert]", HTMLElement);
  for (const button of all(document, `[data-opens=${dialog.id}]`, HTMLButtonElement)) {
    button.addEventListener("click", () => {
      // Each opening starts afresh, with the interlock on.
      form.reset();
      adapt(form);
      refusal.hidden = true;
      submit.disabled = false;
      dialog.showModal();
    });
  }
  dialog.querySelector("[data-closes]")?.addEventListener("click", () => dialog.close());
  form.addEventListener("input", () => adapt(form));
  // A refusal is shown in the dialog, so that the ticks and what was typed are not lost.
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    const reason = await post(form);
    if (reason !== undefined) {
      refusal.textContent = reason;
      refusal.hidden = false;
      submit.disabled = false;
    }
  });
}

/** Moves the focus to the outcome of a write, which a reload does not show again. */
function announceOutcome() {
  const outcome = document.getElementById("outcome");
  if (outcome) {
    outcome.focus();
    history.replaceState(null, "", location.href.replace(/&done=[\d-]+/, ""));
  }
}

watchTicks();
all(document, "dialog", HTMLDialogElement).forEach(watchDialog);
announceOutcome();
