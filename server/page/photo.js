// Sends a photo to the server, and shows each object as a mask to tap and as a card.

import { binCard, binNamed, byId, call, make, say, setup } from "./common.js";

const LONG_SIDE = 1400;
const UNBINNED = "#00b8d4";
const [status, picture, list] = ["status", "picture", "objects"].map(byId);

let photo;
let request;

export async function showPhoto(file = photo) {
  if (!file) return;
  photo = file;
  request?.abort();
  const { signal } = (request = new AbortController());
  say(status, "Looking…");
  picture.replaceChildren();
  list.replaceChildren();
  try {
    const profile = byId("thorough").checked ? "thorough" : "default";
    const [result, bitmap] = await Promise.all([
      call(`v1/detect?mask=polygons&profile=${profile}`, { ...post(file), signal }),
      createImageBitmap(file).catch(() => null), // most browsers cannot decode HEIC or TIFF
    ]);
    signal.throwIfAborted();
    draw(result, bitmap);
    list.append(...result.objects.map(card));
    say(status, summary(result) + (bitmap ? "" : " This browser cannot show the photo itself."));
  } catch (error) {
    if (!signal.aborted) say(status, `${file.name}: ${error.message}`, true);
  }
}

const post = (file) => ({ method: "POST", body: file.slice(0, file.size, "application/octet-stream") });

function summary({ objects, truncated }) {
  if (!objects.length) return "No waste found.";
  const count = objects.length === 1 ? "1 object" : `${objects.length} objects`;
  return `${truncated ? "At least " : ""}${count} found.`;
}

function shape(tag, attributes) {
  const element = document.createElementNS(picture.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function draw({ width, height, objects }, bitmap) {
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const scale = LONG_SIDE / Math.max(width, height);
  const canvas = make("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  if (bitmap) canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  picture.append(shape("image", { width, height, href: canvas.toDataURL("image/jpeg") }));
  const size = width / Math.min(picture.clientWidth || 360, 480) * 15;
  // The smallest lie on top, so that each can be tapped.
  for (const [index, object] of [...objects.entries()].sort(([, a], [, b]) => b.area - a.area)) {
    const rings = object.mask.flatMap((part) => [part.outer, ...part.holes]);
    const d = rings.map((ring) => `M${ring.join("L")}Z`).join("");
    const fill = object.bin ? binNamed(object.bin).colour : UNBINNED;
    const [x, y] = [Math.min(object.box[0], width - size), Math.max(object.box[1] - size / 4, size)];
    const number = shape("text", { x, y, "font-size": size });
    const mask = shape("g", { id: `mask-${index}` });
    number.textContent = index + 1;
    mask.append(shape("path", { d, fill }), number);
    mask.addEventListener("click", () => list.children[index].focus());
    picture.append(mask);
  }
}

function card(object, index) {
  const name = object.kind ? `${object.label}, ${object.kind}` : object.label;
  const text = object.needs_review
    ? `Not sure. Perhaps ${name}.`
    : `${name}, ${Math.floor(object.confidence * 100)}% sure`;
  const item = make("li", { tabIndex: 0 }, make("p", {}, `${index + 1}. ${text}`));
  if (object.bin) item.append(binCard(binNamed(object.bin)));
  if (setup.feedback) item.append(correctionRow(object));
  item.addEventListener("focusin", () => {
    for (const mask of picture.children) mask.classList.toggle("chosen", mask.id === `mask-${index}`);
  });
  return item;
}

function correctionRow(object) {
  const file = photo;
  const outcome = make("span", { role: "status" });
  const right = make("button", { onclick: () => send({ label: object.label }) }, "That's right");
  const wrong = make("button", { onclick: ask }, "That's wrong");
  const row = make("div", { className: "row" }, right, wrong, outcome);

  async function send(answer) {
    const query = new URLSearchParams({ said: object.label, box: object.box, ...answer });
    row.parentElement.focus();
    right.disabled = wrong.disabled = true;
    try {
      await call(`v1/feedback?${query}`, post(file));
      right.hidden = wrong.hidden = true;
      say(outcome, "Thank you.");
    } catch (error) {
      right.disabled = wrong.disabled = false;
      say(outcome, `Not sent: ${error.message}`, true);
    }
  }

  function ask() {
    const others = [...setup.labels.filter((label) => label !== object.label), "not waste"];
    const choices = [...others.map((label) => [label, { label }]), ["I don't know", {}]];
    byId("choices").replaceChildren(
      ...choices.map(([text, answer]) => make("button", { onclick: () => send(answer) }, text)),
    );
    byId("correction").showModal();
  }

  return row;
}
