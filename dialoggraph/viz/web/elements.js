// The page's data, making elements, and the tooltip.

const byId = (id) => document.getElementById(id);
const { data, limits } = JSON.parse(byId("data").textContent);

// Strings among the children become text nodes, so a user's text is never read as markup.
// An attribute that is a function is a listener, and one that is false or null is left out.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

// Children that are false or null are left out, so that `condition && child` can stand among them.
function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child != null));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(byId("namespace").namespaceURI, tag), attributes, children);
}

// The page's policy forbids style attributes, but not this.
function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

// Any element with a data-tip shows it under the mouse, or above the finger that taps it.
function showTip({ target, clientX, clientY, pointerType }) {
  const tip = byId("tip");
  const text = target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const left = Math.min(clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const below = Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4);
  const top = pointerType === "touch" ? Math.max(4, clientY - tip.offsetHeight - 24) : below;
  styled(tip, { left: `${left}px`, top: `${top}px` });
}

const hideTip = () => (byId("tip").hidden = true);

document.addEventListener("pointermove", showTip);
document.addEventListener("pointerdown", showTip);
document.addEventListener("pointercancel", hideTip);
document.addEventListener("wheel", hideTip, { passive: true });
document.addEventListener("keydown", hideTip);
