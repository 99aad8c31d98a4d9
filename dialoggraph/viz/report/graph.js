// One round's graph as a ring, clockwise in the dialog's order with the query at the bottom.

const CENTRE = { x: 230, y: 222 };
const RING_RADIUS = 190;
const NODE_RADIUS = 20;
const QUERY_RADIUS = 26;
const SMALLEST_LABELLED_RADIUS = 15;
const KEY_TICKS = [0, 0.02, 0.1, 0.25, 0.5, 0.75, 1];

// The edges at one EM step (from 0), or with step null their mean.
function edgesAt(round, step) {
  return round.edges.map(([source, target, weights]) => ({
    source,
    target,
    weight: step === null ? weights.reduce((sum, weight) => sum + weight) / weights.length : weights[step],
    affects: target === round.number,
  }));
}

function ringPlaces(count) {
  const pitch = (2 * Math.PI) / (count + 1);
  // The gap beside the query leaves room for its larger circle.
  const gap = Math.max(1.5 * pitch, (1.5 * QUERY_RADIUS) / RING_RADIUS);
  const step = count > 2 ? (2 * Math.PI - 2 * gap) / (count - 2) : pitch;
  return Array.from({ length: count }, (_, node) => {
    const isQuery = node === count - 1;
    const angle = isQuery ? 0 : gap + node * step;
    const radius = isQuery ? QUERY_RADIUS : Math.min(NODE_RADIUS, 0.45 * step * RING_RADIUS);
    return { x: CENTRE.x - RING_RADIUS * Math.sin(angle), y: CENTRE.y + RING_RADIUS * Math.cos(angle), radius };
  });
}

function arrow(from, to, { weight, affects }) {
  const bend = affects ? 0 : 0.07;
  const control = { x: (from.x + to.x) / 2 + bend * (to.y - from.y), y: (from.y + to.y) / 2 - bend * (to.x - from.x) };
  const angle = Math.atan2(to.y - control.y, to.x - control.x);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const before = (back, aside = 0) => {
    const distance = to.radius + 1.5 + back;
    return `${to.x - distance * cos - aside * sin},${to.y - distance * sin + aside * cos}`;
  };
  const width = 0.4 + (affects ? 7.5 : 1.7) * strength(weight);
  const head = 4 + 1.7 * width;
  const d = `M${from.x},${from.y} Q${control.x},${control.y} ${before(0.8 * head)}`;
  return [
    svg("path", { d, "stroke-width": width }),
    svg("polygon", { points: `${before(0)} ${before(head, 0.42 * head)} ${before(head, -0.42 * head)}` }),
    svg("path", { d, class: "reach" }),
  ];
}

function drawEdge(edge, nodes, places) {
  const { source, target, weight, affects } = edge;
  const name = `${nodes[source].label} → ${nodes[target].label}`;
  const color = shade(affects ? scale.greens : scale.greys, weight);
  const attributes = { class: affects ? "edge affects" : "edge", color, "aria-label": name };
  const effect = affects ? "affects the prediction" : "does not affect the prediction";
  const group = svg("g", attributes, ...arrow(places[source], places[target], edge));
  return withTip(group, `${name}: ${weight.toFixed(3)}\n${effect}`);
}

function drawNode(node, number, places) {
  const { x, y, radius } = places[number];
  const isQuery = number === places.length - 1;
  const group = svg("g", { class: isQuery ? "node query" : "node" }, svg("circle", { cx: x, cy: y, r: radius }));
  if (radius >= SMALLEST_LABELLED_RADIUS) {
    group.append(svg("text", { x, y }, node.label));
  } else if (number % Math.ceil(places.length / 20) === 0) {
    const outward = (radius + 16) / RING_RADIUS;
    group.append(svg("text", { x: x + outward * (x - CENTRE.x), y: y + outward * (y - CENTRE.y) }, node.label));
  }
  if (isQuery) group.append(svg("text", { x, y: y + radius + 11 }, "unobserved"));
  return withTip(group, `${node.label}: ${node.text}\n${node.answer ?? ""}`);
}

function drawGraph(nodes, edges) {
  const places = ringPlaces(nodes.length);
  const faint = nodes.length > scale.manyNodes ? scale.faintWeight : 0;
  const shown = edges.filter((edge) => edge.affects || (byId("other-edges").checked && edge.weight >= faint));
  // What matters most is drawn last, and so lies on top.
  shown.sort((a, b) => a.affects - b.affects || a.weight - b.weight);
  byId("graph").replaceChildren(
    ...shown.map((edge) => drawEdge(edge, nodes, places)),
    ...nodes.map((node, number) => drawNode(node, number, places)),
  );
  byId("thinned").textContent = faint ? `; those below ${faint} are not drawn` : "";
}

function drawKey() {
  styled(byId("green-key"), { background: `linear-gradient(to right, ${scale.greens})` });
  styled(byId("grey-key"), { background: `linear-gradient(to right, ${scale.greys})` });
  byId("ticks").append(...KEY_TICKS.map((tick) => styled(html("span", {}, tick), { left: `${100 * strength(tick)}%` })));
}
