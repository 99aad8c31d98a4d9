// Weights as meters and as arrows, and a dialog's graph as a ring or as arcs beside its lines.
// An edge is { source, target, weight, kind }, and its kind is a key of MEANINGS.

const MEANINGS = {
  affects: "affects the prediction",
  earlier: "fed that round's own prediction",
  other: "affects no prediction",
};

const CENTRE = { x: 230, y: 222 };
const RING_RADIUS = 190;
const NODE_RADIUS = 20;
const QUERY_RADIUS = 26;
const SMALLEST_LABELLED_RADIUS = 15;
const CROWDED_RING = 14;
const DOT_RADIUS = 4.5;

// The scale is fixed, and follows the square root because most of ten weights that sum to 1 are small.
const strength = Math.sqrt;
const heaviest = (weights) => weights.indexOf(Math.max(...weights));
const edgesInto = (target, weights, kind) => weights.map((weight, source) => ({ source, target, weight, kind }));

function meter(weight, digits = 2) {
  const bar = styled(html("span"), { width: `${100 * weight}%` });
  return html("span", { class: "meter" }, html("span", { class: "track" }, bar), weight.toFixed(digits));
}

// A Bézier curve through one or two controls, with a head that touches the circle `to`.
function arrow(from, controls, to, width) {
  const angle = Math.atan2(to.y - controls.at(-1).y, to.x - controls.at(-1).x);
  const cos = Math.cos(angle);
  const sin = Math.sin(angle);
  const before = (back, aside = 0) => {
    const distance = to.radius + 1.5 + back;
    return `${to.x - distance * cos - aside * sin},${to.y - distance * sin + aside * cos}`;
  };
  const head = 4 + 1.7 * width;
  const through = controls.map(({ x, y }) => `${x},${y}`).join(" ");
  const d = `M${from.x},${from.y} ${controls.length === 1 ? "Q" : "C"}${through} ${before(0.8 * head)}`;
  return [
    svg("path", { d, "stroke-width": width }),
    svg("polygon", { points: `${before(0)} ${before(head, 0.42 * head)} ${before(head, -0.42 * head)}` }),
    svg("path", { d, class: "reach" }),
  ];
}

// `shape` gives an edge's arrow. What matters most is drawn last, and so lies on top.
function drawEdges(edges, labels, shape) {
  const faint = labels.length > limits.manyNodes ? limits.faintWeight : 0;
  const affects = (edge) => edge.kind === "affects";
  return edges
    .filter((edge) => affects(edge) || edge.weight >= faint)
    .sort((a, b) => affects(a) - affects(b) || a.weight - b.weight)
    .map((edge) => {
      const name = `${labels[edge.source]} → ${labels[edge.target]}`;
      const tip = `${name}: ${edge.weight.toFixed(3)}\n${MEANINGS[edge.kind]}`;
      const opacity = 0.06 + 0.94 * strength(edge.weight);
      return svg("g", { class: `edge ${edge.kind}`, opacity, "aria-label": name, "data-tip": tip }, ...shape(edge));
    });
}

function ringPlaces(count) {
  const pitch = (2 * Math.PI) / (count + 1);
  // The gap beside the query leaves room for its larger circle.
  const gap = count > 2 ? Math.max(1.5 * pitch, (1.5 * QUERY_RADIUS) / RING_RADIUS) : Math.PI;
  const step = count > 2 ? (2 * Math.PI - 2 * gap) / (count - 2) : pitch;
  return Array.from({ length: count }, (_, node) => {
    const isQuery = node === count - 1;
    const angle = isQuery ? 0 : gap + node * step;
    const radius = isQuery ? QUERY_RADIUS : Math.min(NODE_RADIUS, 0.45 * step * RING_RADIUS);
    return { x: CENTRE.x - RING_RADIUS * Math.sin(angle), y: CENTRE.y + RING_RADIUS * Math.cos(angle), radius };
  });
}

function ringNode(node, number, places) {
  const { x, y, radius } = places[number];
  const isQuery = number === places.length - 1;
  const attributes = { class: isQuery ? "node query" : "node", "data-tip": `${node.label}: ${node.text}\n${node.answer ?? ""}` };
  const group = svg("g", attributes, svg("circle", { cx: x, cy: y, r: radius }));
  if (radius >= SMALLEST_LABELLED_RADIUS) {
    group.append(svg("text", { x, y }, node.label));
  } else if (number % Math.ceil(places.length / 20) === 0) {
    const outward = (radius + 16) / RING_RADIUS;
    group.append(svg("text", { x: x + 1.25 * outward * (x - CENTRE.x), y: y + outward * (y - CENTRE.y) }, node.label));
  }
  if (isQuery) group.append(svg("text", { x, y: y + radius + 11 }, "unobserved"));
  return group;
}

// The nodes run clockwise in the dialog's order, and end with the query at the bottom.
function drawRing(canvas, nodes, edges) {
  const places = ringPlaces(nodes.length);
  const shape = ({ source, target, weight, kind }) => {
    const from = places[source];
    const to = places[target];
    // Edges bow towards the centre, or those between near nodes would hide behind the nodes in between.
    const bow = kind === "affects" && nodes.length < CROWDED_RING ? 0 : 0.3;
    const bowed = (axis) => ((1 - bow) * (from[axis] + to[axis])) / 2 + bow * CENTRE[axis];
    // The two edges of a pair pass each other on opposite sides.
    const aside = kind === "other" ? 0.07 : 0;
    const control = { x: bowed("x") + aside * (to.y - from.y), y: bowed("y") - aside * (to.x - from.x) };
    return arrow(from, [control], to, 0.4 + (kind === "affects" ? 7.5 : 1.7) * strength(weight));
  };
  const arrows = drawEdges(edges, nodes.map((node) => node.label), shape);
  fill(canvas, ...arrows, ...nodes.map((node, number) => ringNode(node, number, places)));
}

// Each node is a dot on the canvas's right border, level with its element among `anchors`. Arcs bulge to the left.
function drawArcs(canvas, anchors, labels, edges, query) {
  const { top, width } = canvas.getBoundingClientRect();
  const places = anchors.map((anchor) => {
    const box = anchor.getBoundingClientRect();
    return { x: width - 2 * DOT_RADIUS, y: box.top + box.height / 2 - top, radius: DOT_RADIUS };
  });
  const shape = ({ source, target, weight, kind }) => {
    const ends = [places[source], places[target]];
    const bulge = 1.15 * width * (1 - 0.6 * 0.75 ** (target - source - 1));
    const controls = ends.map(({ x, y }) => ({ x: x - bulge, y }));
    return arrow(ends[0], controls, ends[1], 0.5 + (kind === "affects" ? 3 : 1.3) * strength(weight));
  };
  const dots = places.map(({ x, y, radius }, node) =>
    svg("g", { class: node === query ? "node query" : "node" }, svg("circle", { cx: x, cy: y, r: radius })),
  );
  fill(canvas, ...drawEdges(edges, labels, shape), ...dots);
}
