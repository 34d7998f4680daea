// Small helpers for the document and for numbers. Text only ever goes in as text.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * Replaces only what differs, so that selected text and the focus last.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  while (parent.childNodes.length > children.length) parent.childNodes[children.length].remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(child);
    } else if (old instanceof Element && child instanceof Element &&
               old.cloneNode().isEqualNode(child.cloneNode())) {
      fill(old, Array.from(child.childNodes));
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
}

/**
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  fill(byId(id), [document.createTextNode(text)]);
}

/**
 * Shows which button of a switch is in force.
 * @param {string} id
 * @param {string} value
 */
export function press(id, value) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.setAttribute("aria-pressed", String(button.value === value));
  }
}

/** @param {Packed} packed */
function bytesOf(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

/** @param {Packed} packed */
export const floats = (packed) => new Float32Array(bytesOf(packed));
/** @param {Packed} packed */
export const doubles = (packed) => new Float64Array(bytesOf(packed));

/**
 * The least and the greatest of the finite values.
 * @param {Iterable<number>} values
 * @returns {[number, number]}
 */
export function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (Number.isFinite(value)) {
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return [low, high];
}

/** @param {Figure} value */
export function figure(value) {
  if (value === null || !Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  return size < 0.01 || size >= 1e4 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

/**
 * Only a share of exactly 1 reads as 100%.
 * @param {Figure} share
 */
export function percent(share) {
  if (share === null) return "–";
  const digits = share > 0.999 && share < 1 ? Math.ceil(-Math.log10(1 - share)) + 1 : 3;
  return `${Number((100 * share).toPrecision(digits))}%`;
}

/** @param {number} value */
export const whole = (value) => Math.round(value).toLocaleString("en-GB");

/**
 * With an SI prefix: "2.5 M", or "40 µ" and then the unit.
 * @param {Figure} value
 */
export function prefixed(value, unit = "", digits = 3) {
  if (value === null) return "–";
  const rounded = Number(value.toPrecision(digits));
  const power = rounded ? Math.floor(Math.log10(Math.abs(rounded)) / 3) : 0;
  const kept = Math.max(unit ? -3 : 0, Math.min(power, 4));
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T"][kept + 3];
  return `${Number((rounded / 1000 ** kept).toPrecision(digits))} ${prefix}${unit}`.trim();
}

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.floor(seconds);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s / 3600) % 24} h`;
}
