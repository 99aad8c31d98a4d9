// The photo, and the query's attention: on the photo where the regions' places are known, and else as bars.

const MOST_NUMBERED_BARS = 20;

const regionTip = (region, weight) => `region ${region + 1}: ${weight.toFixed(3)}`;

// What a crop cut off is darkened too, or it would look attended.
function unseenPart(cells) {
  const [left, top] = cells[0];
  const [, , right, bottom] = cells.at(-1);
  const d = `M0,0 H1 V1 H0 Z M${left},${top} H${right} V${bottom} H${left} Z`;
  return svg("path", { d, "fill-rule": "evenodd", "fill-opacity": 0.85, "data-tip": "not seen by the backbone" });
}

function overlay({ boxes, is_grid }, attention) {
  const most = Math.max(...attention);
  const marks = attention.map((weight, region) => {
    const [left, top, right, bottom] = boxes[region];
    const share = weight / most;
    const look = is_grid
      ? { "fill-opacity": 0.75 * (1 - share) } // a spotlight: a tint would hide what is attended
      : { "fill-opacity": 0.2 * share, "stroke-opacity": 0.25 + 0.75 * share, "stroke-width": 1 + 4 * share };
    const place = { x: left, y: top, width: right - left, height: bottom - top };
    const box = svg("rect", { ...place, ...look, "data-tip": regionTip(region, weight) });
    return { box, area: place.width * place.height };
  });
  // Small boxes lie on top, or the pointer could not reach those inside a large one.
  if (!is_grid) marks.sort((a, b) => b.area - a.area);
  const attributes = { viewBox: "0 0 1 1", preserveAspectRatio: "none", class: is_grid ? "grid" : "boxes" };
  return svg("svg", attributes, is_grid ? unseenPart(boxes) : "", ...marks.map(({ box }) => box));
}

function bars(attention) {
  const most = Math.max(...attention);
  return attention.map((weight, region) => {
    const bar = styled(html("div", { class: "bar" }), { height: `${(100 * weight) / most}%` });
    const label = attention.length <= MOST_NUMBERED_BARS ? region + 1 : "";
    return html("div", { "data-tip": regionTip(region, weight) }, html("div", { class: "track" }, bar), label);
  });
}

function drawRegions({ image, photo, regions }, { attention }) {
  const attends = attention.length > 1;
  const placed = attends && regions.boxes !== null;
  const picture = photo
    ? html("div", {}, html("img", { src: photo, alt: `Image ${image}` }), placed ? overlay(regions, attention) : "")
    : html("p", { class: "note" }, "No photo.");
  fill(byId("image-title"), said(`Image ${image}`));
  byId("photo").replaceChildren(picture);
  byId("region-bars").replaceChildren(...(attends && !placed ? bars(attention) : []));
  byId("regions-note").textContent = attends
    ? `Attention over ${attention.length} regions; the strongest has ${Math.max(...attention).toFixed(2)}. ${regions.note}`
    : "";
}
