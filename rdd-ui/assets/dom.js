// The only way that anything enters the page. A string always becomes a text node.

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** `attributes` may be just the class. Children may be nested in arrays, or be null or false. */
function fill(element, attributes, children) {
  const named = typeof attributes === 'string' ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (name === 'style') Object.assign(element.style, value);
    else if (name === 'onclick') element.addEventListener('click', value);
    else if (value) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}
