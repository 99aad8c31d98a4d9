// Find: a description and answers on one side, the best photos on the other.

const SHORT_ANSWERS = { y: "yes", yes: "yes", n: "no", no: "no", "?": null };
const REFRESH_MILLISECONDS = 3000;

let found = null;
let latestSearch = 0;
let searching = false;
let searchedAt = 0;

function searchTurn() {
  const { description, turns, count, closer } = memory.search;
  return { description, turns, count, second_look: closer };
}

// The photos come first, and the next question after them. An answer that a later turn overtook is dropped.
async function search() {
  const ticket = ++latestSearch;
  const turn = searchTurn();
  searching = true;
  drawSearch();
  try {
    const result = await post("find", turn);
    if (ticket !== latestSearch) return;
    found = result;
  } finally {
    if (ticket === latestSearch) {
      searching = false;
      searchedAt = Date.now();
      drawSearch();
    }
  }
  drawGrid();
  if (!turn.description || memory.search.question !== undefined || found.searched === 0) return;
  const question = await post("find/question", turn);
  if (ticket !== latestSearch) return;
  memory.search.question = question;
  remember();
  drawQuestion();
  scrollToEnd("find-frame");
}

function changeSearch(changes) {
  Object.assign(memory.search, changes);
  remember();
  attempt(search);
}

function changeDialog(changes) {
  if (found) found.weights = [];
  changeSearch({ ...changes, question: undefined, count: PAGE_OF_PHOTOS, closer: false });
  byId("results").scrollTop = 0;
}

function addTurn(question, answer) {
  changeDialog({ turns: [...memory.search.turns, [question, answer]] });
  scrollToEnd("find-frame");
}

function answerQuestion(answer) {
  if (memory.search.question) addTurn(memory.search.question, answer);
}

function onSearchText(text) {
  const word = text.toLowerCase();
  if (!memory.search.description) changeDialog({ description: text });
  else if (Object.hasOwn(SHORT_ANSWERS, word)) answerQuestion(SHORT_ANSWERS[word]);
  else addTurn("", text);
}

// The first line is the description, if there is one. It returns to the box to be reworded, and the turns stay.
function takeBackLine(at) {
  const { description, turns } = memory.search;
  const turn = description ? at - 1 : at;
  if (turn < 0) byId("find-text").value = description;
  changeDialog(turn < 0 ? { description: "" } : { turns: turns.toSpliced(turn, 1) });
  byId("find-text").focus();
}

function searchLine([question, answer]) {
  const answered = html("bdi", { class: answer === null ? "unknown" : "answer" }, answer ?? "I don't know");
  const words = () => (question ? [html("bdi", {}, asQuestion(question)), " ", answered] : [answered]);
  return { state: [question, answer], words, name: `“${question || answer}”` };
}

function drawQuestion() {
  const { description, question } = memory.search;
  const none = "I have nothing more to ask. Add what else you remember.";
  byId("question").hidden = !description;
  byId("question-text").className = question ? "" : question === null ? "hint" : "hint waiting";
  say("question-text", question ? asQuestion(question) : question === null ? none : "Choosing a question");
  byId("answers").hidden = question === null;
  // A disabled button would lose the keyboard's place.
  for (const button of byId("answers").children) button.setAttribute("aria-disabled", !question);
}

function describeResults() {
  const { description, closer } = memory.search;
  if (!found?.searched) return searching || !found ? "Looking for photos…" : "No photo is indexed yet.";
  if (!description) return "Some of your photos. Open one to ask about it.";
  if (!found.fits) return "Nothing fits well. These come closest.";
  return `The best of ${counted(found.searched, "photo")}${closer ? ", after a closer look" : ""}. Open one to ask about it.`;
}

function drawSearch() {
  const { description, turns, closer } = memory.search;
  const lines = description ? [["", description], ...turns] : turns;
  drawLines(byId("find-lines"), lines.map(searchLine), takeBackLine);
  drawWeights(byId("find-lines"), found?.weights);
  byId("find-hint").hidden = lines.length > 0;
  byId("find-actions").hidden = lines.length === 0;
  byId("find-picture").disabled = !description;
  byId("find-text").placeholder = description ? "Add a remark, or type y, n or ?" : "a dog on a sofa";
  byId("find-text").ariaLabel = description ? "A remark, or y, n or ? as an answer" : "Describe the photo";
  byId("find-send").textContent = description ? "Add" : "Find";
  byId("look-closer").hidden = !description || !turns.some(([question, answer]) => question && answer !== null);
  byId("look-closer").setAttribute("aria-pressed", closer);
  byId("grid").setAttribute("aria-busy", searching);
  byId("found").classList.toggle("doubtful", found?.fits === false);
  if (!searching || !found) say("found", describeResults());
  drawQuestion();
}

function tile(photo) {
  const image = html("img", { src: photoAddress(photo, "small"), alt: "" });
  const open = html("button", { onclick: () => openPhoto(photo) }, image, html("bdi", {}, photo.name));
  return html("li", { "data-key": photo.key }, open);
}

// Tiles that stay are moved, so their photos are not fetched again.
function drawGrid() {
  const grid = byId("grid");
  const tiles = new Map([...grid.children].map((item) => [item.dataset.key, item]));
  const focused = document.activeElement;
  fill(grid, ...found.photos.map((photo) => tiles.get(photo.key) ?? tile(photo)));
  if (grid.contains(focused)) focused.focus({ preventScroll: true });
  grid.classList.toggle("ranked", Boolean(memory.search.description));
  byId("more").hidden = found.photos.length >= Math.min(found.searched, data.maxShown);
}

// Photos that were indexed since the last turn join the results.
function searchAgain({ searchable, finished, problem }) {
  if (problem) return showProblem(problem, () => attempt(search));
  if (searching || !found || searchable <= found.searched) return;
  if (!finished && found.searched > 0 && Date.now() - searchedAt < REFRESH_MILLISECONDS) return;
  memory.search.question ??= undefined;
  search().catch((error) => showProblem(error.message));
}

function startFind() {
  onIndexed = searchAgain;
  onSaid(byId("find-form"), onSearchText);
  byId("yes").onclick = () => answerQuestion("yes");
  byId("no").onclick = () => answerQuestion("no");
  byId("unknown").onclick = () => answerQuestion(null);
  byId("more").onclick = () => changeSearch({ count: Math.min(memory.search.count + 2 * PAGE_OF_PHOTOS, data.maxShown) });
  byId("look-closer").onclick = () => changeSearch({ closer: !memory.search.closer });
  byId("find-picture").onclick = () => attempt(async () => download(await post("find/picture", searchTurn()), "search.png"));
  byId("find-again").onclick = () => {
    changeDialog(newSearch());
    byId("find-text").focus();
  };
  attempt(search);
}
