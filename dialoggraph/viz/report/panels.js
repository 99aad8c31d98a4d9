// One round: its outcome at a glance, the dialog up to it, its graph and its ranked candidates.

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const atStep = (values) => (view.step ? values[view.step - 1] : mean(values));

// The weight of each earlier line in a round's prediction.
const weightsOf = ({ weights }) => (weights[0] ?? []).map((_, source) => atStep(weights.map((step) => step[source])));

// A user's text, with the words of the search marked.
function said(text, attributes = {}) {
  const words = searchWords().map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const parts = words.length ? text.split(new RegExp(`(${words.join("|")})`, "i")) : [text];
  return html("bdi", attributes, ...parts.map((part, number) => (number % 2 ? html("mark", {}, part) : part)));
}

const line = ({ text, answer }) => [text || answer !== null ? said(text) : "(no caption)", " ", answer !== null && said(answer, { class: "answer" })];
const cutNote = (isCut) => isCut && html("span", { class: "cut" }, " (cut: the model read only the start)");

function drawVerdict(dialog, round, weights) {
  const part = (id, title, ...content) => html("div", { id }, html("span", { class: "note" }, title), ...content);
  const [best] = round.candidates;
  const truth = truthOf(round);
  const outcome = truth && (isError(round) ? "error" : "right");
  const readAs = round.read_as !== null && html("p", { class: "read-as" }, "read as: ", said(round.read_as));
  const source = heaviest(weights);
  fill(
    byId("verdict"),
    dialog.photo !== null && html("img", { src: dialog.photo, alt: "" }),
    part("asked", `Round ${round.number}`, html("p", {}, said(round.query.text)), readAs),
    part("predicted", `Prediction, ${percent(best.probability)}`, html("p", { class: outcome }, said(best.text))),
    truth
      ? part("truth", `Truth, rank ${truth.rank}`, html("p", {}, said(truth.text)))
      : part("truth", "Truth", html("div", {}, "not given")),
    source >= 0 &&
      part(
        "heaviest",
        `Heaviest edge: ${dialog.nodes[source].label}, ${weights[source].toFixed(2)}`,
        html("p", {}, ...line(dialog.nodes[source])),
      ),
  );
}

function row(kind, label, content, number) {
  const cells = [html("td", { class: "label" }, label), html("td", {}, ...content)];
  return html("tr", { class: kind }, ...cells, number !== false && html("td", { class: "number" }, number));
}

function drawTranscript(dialog, round, weights) {
  const digits = weights.length >= limits.manyNodes ? 3 : 2;
  const source = heaviest(weights);
  const rows = dialog.nodes.slice(0, round.number).map((node, number) => {
    const content = [...line(node), cutNote(dialog.cut.includes(number))];
    return row(number === source && "heaviest", node.label, content, emSteps > 0 && meter(weights[number], digits));
  });
  const query = row("query", round.query.label, [said(round.query.text), cutNote(round.cut)], emSteps > 0 && "");
  fill(byId("transcript"), ...rows, query);
  // The query sticks to the frame's bottom, so the frame is free to show the heaviest line.
  const frame = byId("transcript-frame");
  frame.scrollTop = (rows[source] ?? query).offsetTop - frame.clientHeight / 2;
}

function drawStructure(dialog, round, weights) {
  const nodes = [...dialog.nodes.slice(0, round.number), round.query];
  const earlier = view.earlier ? dialog.rounds.filter(({ number }) => number < round.number) : [];
  const pairs = view.pairs ? round.pairs : [];
  drawRing(byId("graph"), nodes, [
    ...pairs.map(([source, target, steps]) => ({ source, target, weight: atStep(steps), kind: "other" })),
    ...earlier.flatMap((before) => edgesInto(before.number, weightsOf(before), "earlier")),
    ...edgesInto(round.number, weights, "affects"),
  ]);
  const thinned = nodes.length > limits.manyNodes;
  byId("thinned").textContent = thinned ? `Edges into other nodes below ${limits.faintWeight} are not drawn.` : "";
}

function drawRanking(round) {
  const rows = round.candidates.map(({ rank, text, probability, is_truth }) => {
    const entry = row(is_truth && "truth", rank, [said(text), is_truth && " (truth)"], probability.toFixed(3));
    return styled(entry, { background: `linear-gradient(to right, var(--pale-orange) ${100 * probability}%, transparent 0)` });
  });
  const truth = truthOf(round);
  const outcome = truth
    ? `The truth has rank ${truth.rank} of ${round.candidate_count}.`
    : `The file gives no truth among the ${round.candidate_count} candidates.`;
  fill(byId("ranking-title"), `Ranked ${report.task}s`, html("span", { class: "note" }, "probability"));
  fill(byId("ranking"), ...rows);
  byId("ranking-note").textContent = outcome + (round.built ? " The file has no candidates here, so they were built." : "");
}

function drawPanels({ dialog, round }) {
  const weights = weightsOf(round);
  hideTip();
  drawVerdict(dialog, round, weights);
  drawTranscript(dialog, round, weights);
  if (emSteps > 0) drawStructure(dialog, round, weights);
  drawRegions(dialog, round);
  drawRanking(round);
}
