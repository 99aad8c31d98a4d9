// What the lines of both dialogs have in common.

const asQuestion = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\?$/, "")}?`;

function quietButton(text, label, onclick) {
  return html("button", { type: "button", class: "quiet", "aria-label": label, title: label, onclick }, text);
}

function weightMeter(weight) {
  if (weight == null) return null;
  const element = meter(weight);
  element.dataset.tip = `This line weighs ${weight.toFixed(3)}. All lines together weigh 1.`;
  return element;
}

// Calls `take` with what was typed into a form's box, unless that is blank, and empties the box.
function onSaid(form, take) {
  const box = form.querySelector("input");
  box.maxLength = data.maxCharacters;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = box.value.trim();
    box.value = "";
    if (text) take(text);
  });
}

function scrollToEnd(id) {
  byId(id).scrollTop = byId(id).scrollHeight;
}

// A line is { state, words, name }: `words()` is drawn anew only when `state` has changed, and `name` is what its ✕
// takes back, if anything. All else stays, or a reply that arrives would take away a click or the keyboard's place.
function drawLines(list, lines, takeBack) {
  while (list.children.length > lines.length) list.lastChild.remove();
  lines.forEach(({ state, words, name }, at) => {
    const row = list.children[at] ?? list.appendChild(emptyLine(() => takeBack(at)));
    const drawn = JSON.stringify(state);
    if (row.drawn !== drawn) fill(row.firstChild, ...words());
    row.drawn = drawn;
    row.lastChild.ariaLabel = row.lastChild.title = name ? `Take back ${name}` : "";
    styled(row.lastChild, { visibility: name ? "" : "hidden" });
  });
}

function emptyLine(takeBack) {
  return html("li", {}, html("div", { class: "words" }), html("span", { class: "weight" }), quietButton("✕", "", takeBack));
}

function drawWeights(list, weights = []) {
  [...list.children].forEach((row, at) => fill(row.querySelector(".weight"), weightMeter(weights[at])));
}
