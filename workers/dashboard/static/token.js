// Asking for a bearer token.

import { h } from "./dom.js";

/** Resolves to the token. `refusal` says why the last one was not enough. */
export function askForToken(refusal) {
  const input = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    // What an HTTP header can carry.
    pattern: "\\s*[!-~]+\\s*",
    title: "A token has no spaces or accented letters.",
  });
  const form = h(
    "form",
    {},
    h("h2", { id: "token-title" }, "This server needs a token"),
    h("p", { class: "about" }, "Use a reader's, reviewer's or operator's. This tab keeps it."),
    refusal && h("p", { class: "callout accused", role: "alert" }, refusal),
    h("label", { for: "token" }, "Token"),
    input,
    h("button", { class: "button primary" }, "Sign in"),
  );
  const dialog = h("dialog", { "aria-labelledby": "token-title" }, form);
  document.body.append(dialog);
  dialog.showModal();
  // Nothing works without a token, so Escape does not dismiss the question.
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      dialog.remove();
      resolve(input.value.trim());
    });
  });
}
