// Learns what the server offers, and connects the controls.

import { byId, call, say, setup } from "./common.js";
import { showPhoto } from "./photo.js";
import { search, startQuiz } from "./words.js";

async function learnSetup() {
  try {
    Object.assign(setup, await call("v1/scheme"));
  } catch (error) {
    return say(byId("status"), error.message, true);
  }
  const others = setup.bins.filter((bin) => !bin.by_photo).map((bin) => bin.name);
  byId("key-form").hidden = true;
  byId("words").hidden = !setup.quiz.length;
  say(byId("status"), "");
  say(
    byId("words-only"),
    "A photo cannot tell food or hazardous waste." +
      (others.length ? ` Name the item to find what goes in: ${others.join(", ")}.` : ""),
  );
}

function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

for (const input of [byId("camera"), byId("file")]) {
  input.addEventListener("change", () => showPhoto(input.files[0] ?? null));
}
byId("thorough").addEventListener("change", () => showPhoto());
byId("start").addEventListener("click", startQuiz);
onSubmit("search", () => search(byId("query").value));
onSubmit("key-form", () => learnSetup().then(() => showPhoto()));
addEventListener("paste", (event) => showPhoto(event.clipboardData.files[0] ?? null));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  showPhoto(event.dataTransfer.files[0] ?? null);
});
await learnSetup();
