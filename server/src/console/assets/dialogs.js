// The dialogs that make writes. One can be confirmed only while it shows the server's preview of
// the form as it now stands, and the preview's hidden fields hold the write to what it showed.

import { all, problemIn } from "./dom.js";
import { tickedIds } from "./ticks.js";

/** The fields that decide what a write acts on, besides those inside a `data-previewed`. */
const PREVIEWED = ["by", "length", "position", "references", "mode", "min-idle", "count", "cursor"];
const TYPING_PAUSE_MS = 200;
/** Longer than a double click, whose second half must not confirm a preview that no one has read. */
const RECOUNT_PAUSE_MS = 600;
const PREVIEW_TIMEOUT_MS = 15_000;
const SLOW_WRITE_MS = 4000;

class WriteDialog {
  /** @type {"counting" | "uncounted" | "counted" | "writing"} */
  state = "uncounted";
  counting = new AbortController();

  /** @param {HTMLDialogElement} dialog */
  constructor(dialog) {
    this.dialog = dialog;
    this.form = all(dialog, "form", HTMLFormElement)[0];
    this.inputs = all(dialog, "[data-inputs]", HTMLFieldSetElement)[0];
    this.preview = all(dialog, "[data-preview]", HTMLFieldSetElement)[0];
    this.refusal = all(dialog, "[role=alert]", HTMLElement)[0];
    this.progress = all(dialog, "[data-progress]", HTMLElement)[0];
    this.slow = all(dialog, "[data-slow]", HTMLElement)[0];
    this.cancel = all(dialog, "[data-closes]", HTMLButtonElement)[0];
    this.submit = all(dialog, "[type=submit]", HTMLButtonElement)[0];
  }

  watch() {
    const { dialog, form } = this;
    for (const button of all(document, `[data-opens=${dialog.id}]`, HTMLButtonElement)) {
      button.addEventListener("click", () => this.open());
    }
    this.cancel.addEventListener("click", () => dialog.close());
    form.addEventListener("input", ({ target }) => {
      this.adapt();
      if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
      if (PREVIEWED.includes(target.name) || target.closest("[data-previewed]")) {
        this.refusal.hidden = true;
        void this.count(TYPING_PAUSE_MS);
      }
    });
    form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.repeat) event.preventDefault();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      // Enter works in any field, also where a small window has not yet shown the preview.
      if (this.preview.getBoundingClientRect().bottom > dialog.getBoundingClientRect().bottom) {
        this.submit.scrollIntoView({ block: "nearest" });
      } else if (this.state === "counted") {
        void this.write();
      } else if (this.state === "uncounted") {
        this.refusal.hidden = true;
        void this.count(RECOUNT_PAUSE_MS);
      }
    });
    // A phone's Back button closes a dialog whatever the page says, if it is pressed twice.
    dialog.addEventListener("close", () => {
      if (this.state === "writing") dialog.showModal();
    });
  }

  /** Each opening starts afresh, with the interlock on. */
  open() {
    if (this.state === "writing") return;
    this.form.reset();
    for (const field of all(this.form, "[data-ticked-ids]", HTMLInputElement)) {
      field.value = tickedIds().join(" ");
    }
    this.adapt();
    this.refusal.hidden = true;
    this.preview.replaceChildren();
    void this.count(0);
    this.dialog.showModal();
  }

  /** @param {WriteDialog["state"]} state */
  enter(state) {
    this.state = state;
    const isWriting = state === "writing";
    this.inputs.disabled = this.cancel.disabled = isWriting;
    this.submit.disabled = isWriting || state === "counting";
    this.preview.disabled = state === "counting";
    this.preview.ariaBusy = String(state === "counting");
    this.progress.hidden = !isWriting;
    this.slow.hidden = true;
  }

  /** Enables the fields that the form's other values call for. */
  adapt() {
    const values = new FormData(this.form);
    const minIdle = values.get("min-idle");
    const isZero = minIdle !== "" && Number(minIdle) < 0.001;
    for (const confirmation of all(this.form, "[data-confirms-zero]", HTMLElement)) {
      confirmation.hidden = !isZero;
      for (const box of all(confirmation, "input", HTMLInputElement)) {
        box.disabled = !isZero;
        box.checked &&= isZero;
      }
    }
    for (const field of all(this.form, "[data-for-choice]", HTMLInputElement)) {
      field.disabled = field.dataset.forChoice !== values.get("by");
    }
  }

  /** @returns {URLSearchParams} */
  body() {
    const fields = [...new FormData(this.form)];
    return new URLSearchParams(fields.map(([name, value]) => [name, String(value)]));
  }

  /**
   * A refusal is shown in the dialog, so that the ticks and what was typed are not lost.
   * @param {string} reason
   */
  refuse(reason) {
    this.refusal.textContent = reason;
    this.refusal.hidden = false;
  }

  /**
   * Asks the server what the write would act on.
   * @param {number} pauseMs
   */
  async count(pauseMs) {
    this.counting.abort();
    const { signal: superseded } = (this.counting = new AbortController());
    this.enter("counting");
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    let [isCounted, text] = [false, "The daemon did not answer, so nothing can be confirmed yet."];
    try {
      const address = new URL(this.form.action);
      address.pathname += "/preview";
      const signal = AbortSignal.any([superseded, AbortSignal.timeout(PREVIEW_TIMEOUT_MS)]);
      const response = await fetch(address, { method: "POST", body: this.body(), signal });
      [isCounted, text] = [response.ok, await (response.ok ? response.text() : problemIn(response))];
    } catch {
      // The text above says so.
    }
    if (superseded.aborted) return;
    // The server has escaped every name in it.
    this.preview.innerHTML = isCounted ? text : "";
    if (!isCounted && this.refusal.hidden) this.refuse(text);
    this.enter(isCounted ? "counted" : "uncounted");
  }

  /**
   * Nothing can call a write back, so nothing may look as if it had.
   * @returns {AbortController} Lets go again.
   */
  holdOpen() {
    const hold = new AbortController();
    const options = { signal: hold.signal };
    addEventListener("keydown", (it) => it.key === "Escape" && it.preventDefault(), options);
    addEventListener("beforeunload", (it) => it.preventDefault(), options);
    this.dialog.addEventListener("cancel", (it) => it.preventDefault(), options);
    return hold;
  }

  /** Makes the write, and goes to its outcome or gives the reason why not. */
  async write() {
    const body = this.body();
    this.refusal.hidden = true;
    this.enter("writing");
    this.progress.focus();
    const slow = setTimeout(() => (this.slow.hidden = false), SLOW_WRITE_MS);
    const hold = this.holdOpen();
    try {
      const response = await fetch(this.form.action, { method: "POST", body });
      if (response.redirected) {
        hold.abort();
        // Back must not lead to this page again, with its ticks.
        location.replace(response.url);
        return;
      }
      this.refuse(await problemIn(response));
    } catch {
      this.refuse("The daemon did not answer. The audit trail shows whether the write was made.");
    }
    hold.abort();
    clearTimeout(slow);
    this.refusal.focus();
    await this.count(RECOUNT_PAUSE_MS);
  }
}

export function watchDialogs() {
  for (const dialog of all(document, "dialog", HTMLDialogElement)) new WriteDialog(dialog).watch();
}
