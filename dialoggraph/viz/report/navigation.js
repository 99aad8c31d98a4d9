// Which round is shown: stepping, the filters and the EM step.

// A stop is one round of one dialog.
const stops = report.dialogs
  .flatMap((dialog, dialogNumber) => dialog.rounds.map((round) => ({ dialog, dialogNumber, round })))
  .map((stop, order) => ({ ...stop, order }));
const emSteps = stops[0].round.edges[0]?.[2].length ?? 0;
let current = stops[0];
let emStep = null;

const isError = (round) => truthOf(round)?.rank > 1;
const passes = ({ round }) =>
  (!byId("only-errors").checked || isError(round)) && (!byId("only-pronouns").checked || round.pronoun);
const firstOf = (dialogNumber) => stops.find((stop) => stop.dialogNumber === dialogNumber && passes(stop));

// Where each button leads, or undefined.
const moves = {
  "next-round": () => stops.find((stop) => stop.order > current.order && passes(stop)),
  "previous-round": () => stops.findLast((stop) => stop.order < current.order && passes(stop)),
  "next-dialog": () => stops.find((stop) => stop.dialogNumber > current.dialogNumber && passes(stop)),
  "previous-dialog": () =>
    firstOf(stops.findLast((stop) => stop.dialogNumber < current.dialogNumber && passes(stop))?.dialogNumber),
};

function show(stop) {
  current = stop ?? current;
  // The buttons for rounds and steps are made anew, which would lose the keyboard's place.
  const focusedChoices = document.activeElement.closest(".choices");
  drawControls();
  drawPanels();
  focusedChoices?.querySelector("[aria-pressed=true]")?.focus();
}

function choice(text, pressed, onclick) {
  return Object.assign(html("button", { "aria-pressed": pressed }, text), { onclick });
}

function roundButton(stop) {
  const { round } = stop;
  const [outcome, mark] = !truthOf(round) ? ["unknown", ""] : isError(round) ? ["error", " ✗"] : ["right", " ✓"];
  const button = choice(round.number + mark, stop === current, () => show(stop));
  return Object.assign(button, { className: round.pronoun ? `${outcome} pronoun` : outcome, disabled: !passes(stop) });
}

function stepButton(step) {
  return choice(step === null ? "mean" : step + 1, step === emStep, () => {
    emStep = step;
    show(current);
  });
}

function drawControls() {
  const passing = stops.filter(passes);
  const reachable = new Set(passing.map((stop) => stop.dialogNumber));
  for (const [id, move] of Object.entries(moves)) byId(id).disabled = !move();
  for (const option of byId("dialogs").options) option.disabled = !reachable.has(option.index);
  byId("dialogs").selectedIndex = current.dialogNumber;
  byId("rounds").replaceChildren(...stops.filter((stop) => stop.dialog === current.dialog).map(roundButton));
  byId("rounds").querySelector("[aria-pressed=true]").scrollIntoView({ block: "nearest" });
  byId("steps").replaceChildren(...[null, ...Array(emSteps).keys()].map(stepButton));
  byId("matching").textContent = `${passing.length} of ${stops.length} rounds`;
  byId("nothing").hidden = passing.length > 0;
  byId("panels").hidden = passing.length === 0;
}

function drawPanels() {
  const { dialog, round } = current;
  const nodes = [...dialog.nodes.slice(0, round.number), round.query];
  const edges = edgesAt(round, emStep);
  byId("tip").hidden = true;
  drawRegions(dialog, round);
  drawRanking(round);
  drawTranscript(nodes, edges, round);
  drawGraph(nodes, edges);
}

function listen() {
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => show(move());
  for (const id of ["only-errors", "only-pronouns", "other-edges"]) {
    byId(id).onchange = () => show(passes(current) ? current : (moves["next-round"]() ?? moves["previous-round"]()));
  }
  byId("dialogs").onchange = ({ target }) => show(firstOf(target.selectedIndex));
  document.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show(moves[`${direction}-${event.shiftKey ? "dialog" : "round"}`]());
  });
}

function start() {
  const [shown, total] = [report.dialogs.length, report.total].map((count) => count.toLocaleString("en"));
  byId("summary").textContent = `Shows ${shown} of ${total} dialogs read from ${report.source}.`;
  byId("dialogs").append(...report.dialogs.map(({ nodes }, number) => new Option(`${number + 1}. ${nodes[0].text}`)));
  byId("no-edges").hidden = emSteps > 0;
  byId("structure").hidden = byId("weight-title").hidden = emSteps === 0;
  drawKey();
  listen();
  show(stops.find(passes));
}

start();
