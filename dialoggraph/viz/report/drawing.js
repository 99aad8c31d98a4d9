// What all panels share: the data, making elements, the colour scale and the tooltip.

const byId = (id) => document.getElementById(id);
const { report, scale } = JSON.parse(byId("data").textContent);

// Strings among the children become text nodes, so dialog text is never read as markup.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);
}

// The page's policy forbids style attributes, but not this.
function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

const strength = (weight) => weight ** scale.gamma;
const shade = (shades, weight) => shades[Math.min(Math.floor(strength(weight) * shades.length), shades.length - 1)];

function withTip(element, text) {
  const tip = byId("tip");
  element.addEventListener("pointermove", ({ clientX, clientY }) => {
    tip.textContent = text;
    tip.hidden = false;
    const left = Math.min(clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4);
    const top = Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4);
    styled(tip, { left: `${left}px`, top: `${top}px` });
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  return element;
}
