// Elements and numbers. Text enters the page only as text nodes, so that no name can become markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows `text` in an element, or hides the element if there is none. */
function say(id, text, className) {
  const target = byId(id);
  target.hidden = !text;
  if (target.textContent !== (text || "")) target.textContent = text || ""; // a screen reader speaks each change
  if (className !== undefined) target.className = className;
}

/** Both to the error's second significant digit. */
function withError(value, error) {
  const places = error > 0 ? Math.min(Math.max(1 - Math.floor(Math.log10(error)), 0), 9) : 6;
  return `${value.toFixed(places)} ± ${error.toFixed(places)}`;
}

const concentrationOf = (result) =>
  result.concentration_mM === null ? "No concentration" : `${withError(result.concentration_mM, result.std_error_mM)} mM`;
/** Whose concentration leads, if that is not the whole sample's. */
const analyteOf = ({ analyte, sample }) => (analyte && analyte !== sample ? `of ${analyte}` : "");
const rounded = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });
const flagName = (flag) => flag.replaceAll("_", " ");
