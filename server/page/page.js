// Sends the chosen photo to the server, and draws the masks that come back.

const COLOURS = {
  cardboard: "#f2a65a",
  glass: "#5ee08a",
  metal: "#6ec6ff",
  paper: "#ffe95c",
  plastic: "#ff7ad9",
  trash: "#ff7b6b",
};
const LONG_SIDE = 1400;
const [drop, input, thorough, keyRow, key, status, canvas, list] = [
  "drop", "file", "thorough", "key-row", "key", "status", "picture", "objects",
].map((id) => document.getElementById(id));

let photo;
let request;

function colourOf(label) {
  const hue = [...label].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  return Object.hasOwn(COLOURS, label) ? COLOURS[label] : `hsl(${hue} 90% 70%)`;
}

function say(text, failed = false) {
  status.textContent = text;
  status.classList.toggle("failed", failed);
}

async function show(file) {
  if (!file) return;
  photo = file;
  request?.abort();
  const { signal } = (request = new AbortController());
  say("Looking…");
  canvas.hidden = true;
  list.replaceChildren();
  try {
    const profile = thorough.checked ? "thorough" : "default";
    const [response, picture] = await Promise.all([
      fetch(`v1/detect?mask=polygons&profile=${profile}`, {
        method: "POST",
        headers: {
          "Content-Type": "application/octet-stream",
          ...(key.value && { "X-API-Key": key.value.trim() }),
        },
        body: file,
        signal,
      }),
      createImageBitmap(file).catch(() => null), // most browsers cannot decode HEIC or TIFF
    ]);
    const result = await response.json();
    signal.throwIfAborted();
    if (response.status === 401) {
      keyRow.hidden = false;
      key.focus();
      return say("This server needs a valid API key. Enter it above.", true);
    }
    if (!response.ok) return say(`${file.name}: ${result.error.message}`, true);
    draw(result, picture);
    list.append(...result.objects.map(describe));
    say(summary(result) + (picture ? "" : " This browser cannot show the photo itself."));
  } catch (error) {
    if (!signal.aborted) say(`The server did not answer: ${error.message}`, true);
  }
}

function summary({ objects, truncated }) {
  if (!objects.length) return "No litter found.";
  const count = objects.length === 1 ? "1 object" : `${objects.length} objects`;
  return `${truncated ? "At least " : ""}${count} found.`;
}

function describe(object) {
  const item = document.createElement("li");
  const doubt = object.needs_review ? ", needs review" : "";
  item.textContent = `${object.label}, ${Math.round(object.confidence * 100)}%${doubt}`;
  item.style.borderColor = colourOf(object.label);
  return item;
}

function draw({ width, height, objects }, picture) {
  const scale = LONG_SIDE / Math.max(width, height);
  canvas.width = Math.ceil(width * scale);
  canvas.height = Math.ceil(height * scale);
  canvas.hidden = false;
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#555";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  if (picture) pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const unit = canvas.width / canvas.clientWidth; // one pixel of the screen
  objects.forEach((object) => outline(pen, object, scale, unit));
  objects.forEach((object, index) => caption(pen, object, index + 1, scale, unit));
}

function outline(pen, object, scale, unit) {
  const path = new Path2D();
  for (const ring of object.mask.flatMap((part) => [part.outer, ...part.holes])) {
    ring.forEach(([x, y], index) => path[index ? "lineTo" : "moveTo"](x * scale, y * scale));
    path.closePath();
  }
  pen.fillStyle = pen.strokeStyle = colourOf(object.label);
  pen.globalAlpha = 0.3;
  pen.fill(path, "evenodd");
  pen.globalAlpha = 1;
  pen.lineWidth = 2 * unit;
  pen.lineJoin = "round";
  pen.stroke(path);
}

function caption(pen, object, number, scale, unit) {
  const text = `${number} ${object.label}${object.needs_review ? "?" : ""}`;
  pen.font = `${13 * unit}px system-ui, sans-serif`;
  const [wide, high] = [pen.measureText(text).width + 8 * unit, 18 * unit];
  const x = Math.min(object.box[0] * scale, canvas.width - wide);
  const y = Math.max(object.box[1] * scale - high - 2 * unit, 0);
  pen.fillStyle = colourOf(object.label);
  pen.fillRect(x, y, wide, high);
  pen.fillStyle = "#000";
  pen.fillText(text, x + 4 * unit, y + 13.5 * unit);
}

input.addEventListener("change", () => show(input.files[0]));
thorough.addEventListener("change", () => show(photo));
key.addEventListener("change", () => show(photo));
drop.addEventListener("submit", (event) => event.preventDefault());
addEventListener("paste", (event) => show(event.clipboardData.files[0]));
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  show(event.dataTransfer.files[0]);
});
