// What is shown in place of any page until someone has logged in.

import { request } from "../api.js";
import { h } from "../dom.js";
import { LOGO } from "../icons.js";
import { attempt, command } from "../widgets.js";

export function loginPage() {
  const spent = new URLSearchParams(location.search).has("login");
  const token = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    placeholder: "wf_…",
  });
  const notice = h(
    "div",
    {},
    spent && h(".problem", { role: "alert" }, "That address has been used, or is over an hour old."),
  );
  const onsubmit = attempt(notice, async () => {
    await request("POST", "/session", { token: token.value });
    if (spent) location.replace("/");
    else location.reload();
  });
  document.title = "Log in · whyflow";
  return h(
    "main.login",
    {},
    h(
      "form.card",
      { onsubmit },
      h("img", { src: LOGO, alt: "" }),
      h("h1", {}, "Log in to whyflow"),
      h("label.field", {}, h("span", {}, "Token"), token),
      notice,
      h("button.button.primary", {}, "Log in"),
      h("p.muted", {}, "No token? On the server, this prints an address that logs you in:"),
      command("whyflow token login"),
    ),
  );
}
