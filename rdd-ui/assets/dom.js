// The only way that anything enters the page. A string always becomes a text node.

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** `attributes` may be just the class. Children may be nested in arrays, or be null or false. */
function fill(element, attributes, children) {
  const named = typeof attributes === 'string' ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (name === 'style') Object.assign(element.style, value);
    else if (name === 'onclick') element.onclick = value;
    else if (value) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

/** Tells which old node a new one stands for: by its key, or else by its kind. */
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ''}`;

/**
 * Gives `parent` these children by changing only what differs. The nodes that stay keep their
 * selection, focus and scrolling, and a click that began on one of them still arrives.
 */
function patch(parent, children) {
  const old = Map.groupBy(parent.childNodes, identity);
  const nodes = children.map((child) => {
    const node = old.get(identity(child))?.shift();
    return node ? update(node, child) : child;
  });
  for (const rest of old.values()) rest.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Replaces only what differs, so that a selection elsewhere in the text stays. */
function edit(node, text) {
  const old = node.data;
  const room = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < room && old[head] === text[head]) head += 1;
  while (head + tail < room && old.at(-1 - tail) === text.at(-1 - tail)) tail += 1;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) edit(node, wanted.data);
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (value === node.getAttribute(name)) continue;
    // The page's policy forbids setting a style as an attribute.
    if (name === 'style') node.style.cssText = wanted.style.cssText;
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node.onclick !== wanted.onclick) node.onclick = wanted.onclick;
  patch(node, [...wanted.childNodes]);
  return node;
}
