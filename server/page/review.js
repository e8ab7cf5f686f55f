// Shows the corrections that wait, to be accepted for training or erased.

import { byId, call, make, say } from "./common.js";

const keyed = (method) => ({ method, headers: { "X-Review-Key": byId("key").value.trim() } });

async function refresh(change) {
  try {
    if (change) await call(`v1/review/${change}`, keyed("POST"));
    const pending = await call("v1/review", keyed("GET"));
    byId("pending").replaceChildren(...pending.map(card));
    byId("pending").firstChild?.focus();
    say(byId("status"), pending.length ? "The oldest come first." : "Nothing waits.");
  } catch (error) {
    say(byId("status"), error.message, true);
  }
}

function card({ number, said, label, jpeg }) {
  const claim = label === said ? "right" : label ? `it is ${label}` : "wrong";
  const button = (text, verdict) => make("button", { onclick: () => refresh(`${number}/${verdict}`) }, text);
  return make(
    "li",
    { tabIndex: -1 },
    make("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: `Correction ${number}` }),
    make("p", {}, `The model said ${said}. The sender says: ${claim}.`),
    make("div", { className: "row" }, button("Accept", "accept"), button("Reject", "reject")),
  );
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  refresh();
});
