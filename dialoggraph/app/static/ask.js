// Ask: the dialog about one photo, with its graph beside it. Line 0 is the caption, and line t is turn t.

const STARTERS = ["What is in the photo?", "Are there any people?", "Where is this?"];

// The line whose edges are shown, by default the last; and the line that is being edited, with its editor.
let chosenLine = null;
let editing = null;
let answering = false;

const currentChat = () => (memory.chats[memory.photo.key] ??= { caption: "", turns: [] });
const answerOf = (turn) => turn.correction ?? turn.reply.answer;
const historyOf = (turns) => turns.map((turn) => [turn.question, answerOf(turn)]);

// Asks for each missing reply in order. A turn that was replaced or taken back meanwhile is no longer in its chat.
async function answerAll() {
  if (answering) return;
  answering = true;
  try {
    for (let at; (at = currentChat().turns.findIndex((turn) => !turn.reply)) >= 0; ) {
      const { caption, turns } = currentChat();
      const turn = turns[at];
      drawChat();
      const history = historyOf(turns.slice(0, at));
      const asked = post("ask", { photo: memory.photo.key, caption, history, question: turn.question });
      turn.reply = await asked.catch((error) => handBack(turn, error));
      remember();
    }
  } finally {
    answering = false;
    drawChat();
    if (chosenLine === null && editing === null) scrollToEnd("ask-frame");
  }
}

// A question that the model refuses returns to the box, or it would hold up all later ones.
function handBack(turn, error) {
  const { turns } = currentChat();
  if (error.status !== 400 || turn !== turns.at(-1)) throw error;
  turns.pop();
  byId("ask-text").value ||= turn.question;
  showProblem(error.message);
}

// The turns after a changed line are asked again, since their answers may have leaned on it.
function changeChat(change, changedLine) {
  const chat = currentChat();
  change(chat);
  chat.turns = chat.turns.map((turn, at) => (at < changedLine ? turn : { ...turn, reply: undefined }));
  chosenLine = editing = null;
  remember();
  attempt(answerAll);
  drawChat();
  byId("ask-text").focus();
}

function askQuestion(question) {
  changeChat((chat) => chat.turns.push({ question }), Infinity);
  scrollToEnd("ask-frame");
}

function edit(line, element) {
  editing = line === null ? null : { line, element };
  drawChat();
  const box = byId("correction") ?? byId("ask-text");
  box.focus();
  box.select();
}

function editor(label, text, suggestions, take) {
  const attributes = { type: "text", id: "correction", "aria-label": label, placeholder: label, autocomplete: "off" };
  const box = html("input", { ...attributes, value: text, maxlength: data.maxCharacters });
  const onsubmit = (event) => {
    event.preventDefault();
    take(box.value.trim());
  };
  const cancel = html("button", { type: "button", onclick: () => edit(null) }, "Cancel");
  const chips = suggestions.map((text) => html("button", { onclick: () => take(text) }, html("bdi", {}, text)));
  const form = html("form", { onsubmit }, box, html("button", {}, "Keep"), cancel);
  return html("div", { onkeydown: ({ key }) => key === "Escape" && edit(null) }, form, html("div", { class: "row" }, ...chips));
}

function captionWords({ caption }) {
  if (editing?.line === 0) return [editing.element];
  const take = (text) => changeChat((chat) => (chat.caption = text), 0);
  const open = () => edit(0, editor("What the photo shows", caption, [], take));
  const change = quietButton(caption ? "✎ Change" : "✎ Add a caption", "Change the caption", open);
  return [html("p", {}, html("bdi", { class: caption ? null : "hint" }, caption || "The photo"), " ", change)];
}

function answerWords(turn, line) {
  const { reply, correction } = turn;
  if (!reply) return html("p", { class: answering ? "hint waiting" : "hint" }, answering ? "Looking" : "Not answered");
  if (editing?.line === line) return editing.element;
  // An empty correction, or the model's own answer, takes the correction back.
  const correct = (chat, text) => (chat.turns[line - 1].correction = text && text !== reply.answer ? text : undefined);
  const take = (text) => changeChat((chat) => correct(chat, text), line);
  const suggestions = correction ? [reply.answer, ...reply.others] : reply.others;
  const open = () => edit(line, editor("The right answer", answerOf(turn), suggestions, take));
  return html(
    "p",
    {},
    html("bdi", { class: "answer" }, answerOf(turn)),
    html("span", { class: "note" }, correction ? "corrected" : `${percent(reply.probability)} sure`),
    " ",
    quietButton("✎ Change", `Change answer ${line}`, open),
  );
}

function turnWords(turn, line) {
  const readAs = turn.reply?.read_as;
  return [
    html("p", {}, html("bdi", {}, turn.question)),
    readAs ? html("p", { class: "reading" }, "read as: ", html("bdi", {}, readAs)) : null,
    answerWords(turn, line),
  ];
}

function chooseLine({ target }) {
  const line = [...byId("ask-lines").children].indexOf(target.closest("li"));
  if (line <= 0 || line === chosenLine) return;
  chosenLine = line;
  drawEdgesOfChat();
}

function drawEdgesOfChat() {
  if (!memory.photo || byId("ask").hidden) return;
  const { turns } = currentChat();
  const items = [...byId("ask-lines").children];
  const shown = chosenLine ?? turns.findLastIndex((turn) => turn.reply) + 1;
  const reply = turns[shown - 1]?.reply;
  items.forEach((item, line) => {
    item.classList.toggle("chosen", line === shown && line > 0);
    item.classList.toggle("referent", line === reply?.referent);
  });
  drawWeights(byId("ask-lines"), reply?.weights);
  const edges = turns.flatMap((turn, at) => edgesInto(at + 1, turn.reply?.weights ?? [], at + 1 === shown ? "affects" : "earlier"));
  const labels = items.map((_, line) => (line ? `round ${line}` : "caption"));
  drawArcs(byId("arcs"), items.map((item) => item.lastChild), labels, edges, shown || null);
}

function drawChat() {
  const chat = currentChat();
  const caption = { state: [chat.caption, editing?.line === 0], words: () => captionWords(chat) };
  const turnLine = (turn, line) => ({
    state: [turn, editing?.line === line, answering && !turn.reply],
    words: () => turnWords(turn, line),
    name: `question ${line}`,
  });
  const takeBack = (line) => changeChat(({ turns }) => turns.splice(line - 1, 1), line - 1);
  drawLines(byId("ask-lines"), [caption, ...chat.turns.map((turn, at) => turnLine(turn, at + 1))], takeBack);
  byId("ask-hint").hidden = chat.turns.length > 0;
  byId("ask-actions").hidden = chat.turns.length === 0;
  for (const button of byId("ask-actions").children) button.disabled = !chat.turns.every((turn) => turn.reply);
  drawEdgesOfChat();
}

const savedName = (suffix) => memory.photo.name.split("/").at(-1).replace(/\.[^.]*$/, "") + suffix;

// One line of JSON, so that saved dialogs can be joined into one file.
function saveDialog() {
  const { caption, turns } = currentChat();
  const dialog = historyOf(turns).map(([question, answer]) => ({ question, answer }));
  const line = `${JSON.stringify({ image_id: memory.photo.name, caption, dialog })}\n`;
  download(new Blob([line]), savedName(".jsonl"));
}

async function savePicture() {
  const { caption, turns } = currentChat();
  const name = savedName("-dialog.png");
  const weights = turns.map((turn) => turn.reply.weights);
  download(await post("ask/picture", { photo: memory.photo.key, caption, history: historyOf(turns), weights }), name);
}

function startAsk() {
  onSaid(byId("ask-form"), askQuestion);
  fill(byId("starters"), ...STARTERS.map((text) => html("button", { onclick: () => askQuestion(text) }, text)));
  for (const event of ["pointerup", "focusin"]) byId("ask-lines").addEventListener(event, chooseLine);
  byId("save-dialog").onclick = saveDialog;
  byId("save-picture").onclick = () => attempt(savePicture);
  new ResizeObserver(drawEdgesOfChat).observe(byId("drawn"));
}
