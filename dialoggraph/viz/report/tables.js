// The dialog up to the query, and the ranked candidates.

const DARK_WEIGHT = 0.35;

const truthOf = (round) => round.candidates.find((candidate) => candidate.is_truth);

function row(kind, label, content, number = html("td")) {
  return html("tr", { class: kind }, html("td", { class: "label" }, label), html("td", {}, ...content), number);
}

function weightCell(weight, digits) {
  const look = { background: shade(scale.greens, weight), color: weight > DARK_WEIGHT ? "white" : "" };
  return styled(html("td", { class: "number" }, weight.toFixed(digits)), look);
}

function drawTranscript(nodes, edges, round) {
  const digits = nodes.length > scale.manyNodes ? 3 : 2;
  const cells = new Map(edges.filter((edge) => edge.affects).map((edge) => [edge.source, weightCell(edge.weight, digits)]));
  const rows = nodes.map(({ label, text, answer }, number) => {
    const content = [html("bdi", {}, text), " ", html("bdi", { class: "answer" }, answer ?? "")];
    return row(number === round.number ? "query" : "", label, content, cells.get(number));
  });
  const prediction = html("span", { class: "prediction" }, "Prediction: ", html("bdi", {}, round.candidates[0].text));
  byId("transcript").replaceChildren(...rows, row("query", "", [prediction]));
  byId("transcript-frame").scrollTop = byId("transcript-frame").scrollHeight;
}

function drawRanking(round) {
  const rows = round.candidates.map(({ rank, text, probability, is_truth }) => {
    const number = html("td", { class: "number" }, probability.toFixed(3));
    const line = row(is_truth ? "truth" : "", rank, [html("bdi", {}, text), is_truth ? " (truth)" : ""], number);
    return styled(line, { background: `linear-gradient(to right, var(--pale-orange) ${100 * probability}%, white 0)` });
  });
  const truth = truthOf(round);
  const outcome = truth
    ? `The truth has rank ${truth.rank} of ${round.candidate_count}.`
    : `The file gives no truth among the ${round.candidate_count} candidates.`;
  byId("ranking-title").replaceChildren(`Ranked ${report.task}s`, html("span", { class: "note" }, "probability"));
  byId("ranking").replaceChildren(...rows);
  byId("ranking-note").textContent = outcome + (round.built ? " The file has no candidates here, so they were built." : "");
}
