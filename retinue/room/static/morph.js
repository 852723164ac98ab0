// Make an element like a fresh one, keeping what a person has typed, opened or focused.

// `id` could be a form's field of that name.
const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
const THEIRS = ["open", "aria-busy"];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-kept")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THEIRS.includes(name) || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  if (old.nodeName === "TIME") return;
  // A card has an id, so its buttons can never come to stand for another Request.
  const spare = Map.groupBy([...old.childNodes].filter((node) => !node.classList?.contains("refusal")), key);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(key(node))?.shift();
    if (kept) morph(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let at = old.firstChild;
  for (const node of wanted) {
    // Moving an element takes its focus away, so the text between elements gives way instead.
    while (at && at !== node && at.nodeType === Node.TEXT_NODE && node.nodeType !== Node.TEXT_NODE) at = at.nextSibling;
    at === node ? (at = at.nextSibling) : old.insertBefore(node, at);
  }
}
