// The place in the report and the filters. The address holds them, so a reload, Back or a link gives the same view.

const report = data;

// A stop is one round of one dialog. Dialogs are numbered from 1, as in the list.
const stops = report.dialogs
  .flatMap((dialog, index) => dialog.rounds.map((round) => ({ dialog, dialogNumber: index + 1, round })))
  .map((stop, order) => ({ ...stop, order }));
const emSteps = Math.max(...report.dialogs.map((dialog) => dialog.rounds[0].weights.length));
const hasPairs = stops.some(({ round }) => round.pairs.length > 0);

// `step` counts from 1, and 0 stands for the mean over the steps.
const DEFAULTS = { find: "", errors: false, pronouns: false, step: 0, earlier: true, pairs: hasPairs };
const view = { stop: stops[0], ...DEFAULTS };

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [name, fallback] of Object.entries(DEFAULTS)) {
    const parse = { string: String, number: Number, boolean: (text) => text === "1" }[typeof fallback];
    view[name] = given.has(name) ? parse(given.get(name)) : fallback;
  }
  if (!(view.step - 1 in stops[0].round.weights)) view.step = 0;
  const ofDialog = stops.filter((stop) => stop.dialogNumber === Number(given.get("dialog")));
  view.stop = ofDialog.find((stop) => stop.round.number === Number(given.get("round"))) ?? ofDialog[0] ?? stops[0];
}

function writeAddress() {
  const fields = new URLSearchParams({ dialog: view.stop.dialogNumber, round: view.stop.round.number });
  for (const [name, fallback] of Object.entries(DEFAULTS)) {
    if (view[name] !== fallback) fields.set(name, name === "find" ? view.find : Number(view[name]));
  }
  history.replaceState(null, "", `#${fields}`);
}

const truthOf = (round) => round.candidates.find((candidate) => candidate.is_truth);
const isError = (round) => truthOf(round)?.rank > 1;
const searchWords = () => view.find.toLowerCase().split(/\s+/).filter(Boolean);
const textOf = (node) => `${node.text}\n${node.answer ?? ""}`.toLowerCase();

for (const dialog of report.dialogs) {
  const lines = [{ text: dialog.image }, ...dialog.nodes, dialog.rounds.at(-1).query];
  dialog.searchable = lines.map(textOf).join("\n");
}

// The stops that pass the search and the filters.
function passingStops() {
  const words = searchWords();
  const found = new Set(report.dialogs.filter((dialog) => words.every((word) => dialog.searchable.includes(word))));
  return stops.filter(
    ({ dialog, round }) => found.has(dialog) && (!view.errors || isError(round)) && (!view.pronouns || round.pronoun),
  );
}

// Where a search leads: to the dialog with that very id, or else to the first round in which a word is said.
function bestMatch(passing) {
  const words = searchWords();
  const says = ({ dialog, round }) =>
    words.some((word) => textOf(dialog.nodes[round.number] ?? round.query).includes(word));
  return (
    passing.find(({ dialog }) => dialog.image.toLowerCase() === words.join(" ")) ??
    passing.find((stop) => stop.dialog === passing[0].dialog && says(stop)) ??
    passing[0]
  );
}
