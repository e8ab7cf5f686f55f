// What the parts of the pages share: elements, calls to the server, and the card of a bin.

export const byId = (id) => document.getElementById(id);

/** Text among the children stays text. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function say(element, text, failed = false) {
  element.textContent = text;
  element.classList.toggle("failed", failed);
}

export async function call(path, { headers, ...options } = {}) {
  const key = byId("key").value.trim();
  const response = await fetch(path, { headers: headers ?? { "X-API-Key": key }, ...options });
  const answer = await response.json();
  if (response.status === 401) {
    byId("key-form").hidden = false;
    throw new Error("This server needs a valid API key. Enter it above.");
  }
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

export const setup = { labels: [], bins: [], feedback: false, quiz: [] };

export const binNamed = (name) =>
  setup.bins.find((bin) => bin.name === name) ?? { name, colour: "#5f6368", advice: "" };

export function painted(element, colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(colour.substr(at, 2), 16) / 255) ** 2.2);
  element.style.background = colour;
  element.style.color = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 ? "#000" : "#fff";
  return element;
}

export function binCard({ name, colour, advice }) {
  return painted(make("p", { className: "bin" }, make("strong", {}, name), advice), colour);
}
