// The page for whoever has no token, or one that was refused.

import { h } from "../dom.js";
import { brand } from "./shell.js";

export function signInPage(refusal, signIn) {
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(event.target.elements.token.value);
  };
  return h("main.signin", { key: "signin", tabindex: -1 },
    h("form.panel", { onsubmit },
      brand(),
      h("h1", "Sign in"),
      refusal && h("p.callout.bad", { role: "alert" }, refusal),
      h("label", { for: "token" }, "Token"),
      h("input", { id: "token", type: "password", required: true, autofocus: true, autocomplete: "off" }),
      h("button.solid.primary", "Sign in"),
      h("p.muted", "Use ", h("code", "DROVER_TOKEN"), " from ", h("code", ".drover/env"), ", or make a token with ",
        h("code", "drover token create NAME --read-only"), ". It is kept in this tab only.")));
}
