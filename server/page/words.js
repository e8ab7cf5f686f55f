// The search by words, and the quiz.

import { binCard, binNamed, byId, call, make, painted, say, setup } from "./common.js";

export async function search(query) {
  const place = byId("answer");
  try {
    const answer = await call(`v1/which?${new URLSearchParams({ q: query })}`);
    if (query !== byId("query").value) return;
    const nearest = answer.matches.map(({ item, bin }) => make("li", {}, `${item}: ${bin}`));
    say(place, "");
    place.append(
      ...verdict(answer),
      make("p", { className: "small", hidden: !nearest.length }, "The nearest listed items:"),
      make("ul", {}, ...nearest),
    );
  } catch (error) {
    say(place, error.message, true);
  }
}

function verdict({ bin, needs_review, matches }) {
  if (!bin) return [make("p", {}, "That item is not known.")];
  if (needs_review) return [make("p", {}, "Not sure. See which of these fits.")];
  const guess = make("p", { hidden: matches[0].likeness === 1 }, "Not listed as such. Most likely:");
  return [guess, binCard(binNamed(bin))];
}

export async function startQuiz() {
  try {
    ask((await call("v1/scheme")).quiz, 0, 0);
    say(byId("marked"), "");
  } catch (error) {
    say(byId("marked"), error.message, true);
  }
}

function ask(questions, number, score) {
  const [place, start] = [byId("question"), byId("start")];
  start.hidden = number < questions.length;
  if (!start.hidden) {
    place.replaceChildren(make("p", {}, `You got ${score} of ${questions.length}.`));
    return start.focus();
  }
  const { item, bins } = questions[number];
  const choose = (name) => {
    const right = bins.includes(name);
    say(byId("marked"), `${right ? "Right" : "No"}. ${item}: ${bins.join(" or ")}.`);
    ask(questions, number + 1, score + right);
  };
  const title = make("p", { tabIndex: -1 }, `${number + 1} of ${questions.length}: `, make("strong", {}, item));
  const buttons = setup.bins.map(({ name, colour }) =>
    painted(make("button", { onclick: () => choose(name) }, name), colour),
  );
  place.replaceChildren(title, make("div", { className: "row" }, ...buttons));
  title.focus();
}
