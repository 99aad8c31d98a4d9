// The controls: stepping, searching, the filters and the EM step.

const CHECKBOXES = { "only-errors": "errors", "only-pronouns": "pronouns", "earlier-edges": "earlier", "all-pairs": "pairs" };

let passing = [];
const firstOf = (dialogNumber) => passing.find((stop) => stop.dialogNumber === dialogNumber);

// Where each button leads, or undefined.
const moves = {
  "next-round": () => passing.find((stop) => stop.order > view.stop.order),
  "previous-round": () => passing.findLast((stop) => stop.order < view.stop.order),
  "next-dialog": () => passing.find((stop) => stop.dialogNumber > view.stop.dialogNumber),
  "previous-dialog": () => firstOf(passing.findLast((stop) => stop.dialogNumber < view.stop.dialogNumber)?.dialogNumber),
};

function show(changes = {}) {
  Object.assign(view, changes);
  passing = passingStops();
  if (changes.find?.trim()) view.stop = bestMatch(passing) ?? view.stop;
  if (!passing.includes(view.stop)) view.stop = moves["next-round"]() ?? moves["previous-round"]() ?? view.stop;
  // The buttons for rounds and steps are made anew, which would lose the keyboard's place.
  const focusedChoices = document.activeElement.closest(".choices");
  // A shorter panel must not shorten the page under the reader.
  styled(document.body, { minHeight: `${scrollY + innerHeight}px` });
  drawControls();
  drawPanels(view.stop);
  focusedChoices?.querySelector("[aria-pressed=true]")?.focus({ preventScroll: true });
  writeAddress();
}

const go = (stop) => stop && show({ stop });

function choice(text, pressed, attributes) {
  return html("button", { "aria-pressed": String(pressed), ...attributes }, text);
}

function roundButton(stop) {
  const { round } = stop;
  const outcome = !truthOf(round) ? "unknown" : isError(round) ? "error" : "right";
  const mark = { unknown: "", error: " ✗", right: " ✓" }[outcome];
  const meaning = { unknown: "No truth is given", error: "The truth is not first", right: "The truth is first" }[outcome];
  return choice(round.number + mark, stop === view.stop, {
    class: round.pronoun ? `${outcome} pronoun` : outcome,
    title: meaning + (round.pronoun ? "; the question has a pronoun" : ""),
    tabindex: stop === view.stop ? 0 : -1,
    disabled: !passing.includes(stop),
    onclick: () => go(stop),
  });
}

const stepButton = (step) => choice(step || "mean", step === view.step, { onclick: () => show({ step }) });

function dialogOption(number) {
  const { image, nodes } = report.dialogs[number - 1];
  return new Option(`${number}. ${nodes[0].text} (${image})`, number, false, number === view.stop.dialogNumber);
}

function drawControls() {
  const dialogNumbers = [...new Set(passing.map((stop) => stop.dialogNumber))];
  for (const [id, move] of Object.entries(moves)) byId(id).disabled = !move();
  for (const [id, name] of Object.entries(CHECKBOXES)) byId(id).checked = view[name];
  if (byId("search").value !== view.find) byId("search").value = view.find;
  fill(byId("dialogs"), ...dialogNumbers.map(dialogOption));
  fill(byId("steps"), ...[...Array(emSteps > 1 ? emSteps + 1 : 0).keys()].map(stepButton));
  const strip = fill(byId("rounds"), ...stops.filter((stop) => stop.dialog === view.stop.dialog).map(roundButton));
  byId("matching").textContent = `${passing.length} of ${counted(stops.length, "round")}`;
  byId("nothing").hidden = passing.length > 0;
  for (const id of ["panels", "verdict", "rounds"]) byId(id).hidden = passing.length === 0;
  // scrollIntoView would move the page too.
  const pressed = strip.querySelector("[aria-pressed=true]");
  strip.scrollLeft = pressed.offsetLeft - (strip.clientWidth - pressed.offsetWidth) / 2;
}

function onKey(event) {
  if (event.target === byId("search") || event.altKey || event.ctrlKey || event.metaKey) return;
  const direction = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  if (direction) go(moves[`${direction}-${event.shiftKey ? "dialog" : "round"}`]());
  else if (event.key === "/") byId("search").focus();
  else return;
  event.preventDefault();
}

function followAddress() {
  readAddress();
  show();
}

function listen() {
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => go(move());
  for (const [id, name] of Object.entries(CHECKBOXES)) byId(id).onchange = () => show({ [name]: byId(id).checked });
  byId("dialogs").onchange = ({ target }) => go(firstOf(Number(target.value)));
  byId("search").oninput = ({ target }) => show({ find: target.value });
  byId("search").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur());
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", followAddress);
}

function drawHeader() {
  const codeIfOdd = (part, number) => (number % 2 ? html("code", {}, part) : part);
  const facts = report.facts.map((fact) => ` · ${fact}`);
  fill(byId("model"), html("b", {}, report.model), ...facts);
  const shown = report.dialogs.length.toLocaleString("en");
  byId("summary").textContent = `Shows ${shown} of ${counted(report.total, "dialog")} read from ${report.source}.`;
  fill(byId("notes"), ...report.notes.map((note) => html("li", {}, ...note.split("`").map(codeIfOdd))));
  document.title = `${report.model} on ${report.source} · ${document.title}`;
}

byId("structure").hidden = byId("weight-title").hidden = emSteps === 0;
byId("steps").parentElement.hidden = emSteps < 2;
byId("pairs-choice").hidden = !hasPairs;
drawHeader();
listen();
followAddress();
