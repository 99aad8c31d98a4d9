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

// Fills a list anew, and leaves the keyboard on the control with the same label.
function keepingFocus(list, items) {
  const label = list.contains(document.activeElement) && document.activeElement.ariaLabel;
  fill(list, ...items);
  [...list.querySelectorAll("[aria-label]")].find((control) => control.ariaLabel === label)?.focus({ preventScroll: true });
}
