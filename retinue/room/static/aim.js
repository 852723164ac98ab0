// When a page changes under a resting pointer, a click that was meant for one row or card must not act on another.

const NEAR = 16;
const SETTLE_MS = 700;
const formAt = ({ x, y }) => document.elementFromPoint(x, y)?.closest("form[method=post]");
const near = (one, other) => Math.hypot(one.x - other.x, one.y - other.y) < NEAR;
const places = () => new Map([...document.querySelectorAll("main form[method=post]")].map((form) => [form, form.getBoundingClientRect().top]));

let rest; // Where the mouse has come to rest, and the form that was there before the page last changed by itself.
let press; // The last press, until its click has been judged.
const movedAt = new WeakMap();

addEventListener("pointermove", ({ clientX: x, clientY: y, pointerType }) => {
  if (pointerType === "mouse" && !(rest && near(rest, { x, y }))) rest = { x, y };
});
addEventListener("wheel", () => rest && (rest.meant = null), { passive: true });
addEventListener("pointerdown", ({ pointerType }) => { press = { finger: pointerType !== "mouse" }; });
addEventListener("keydown", () => { press = null; });
// The second click of a double click would press whatever the first has put there.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("main form[method=post] button")) event.preventDefault();
}, true);

// Make a change to the page that the person did not ask for.
export function unasked(change) {
  const [before, under] = [places(), rest && formAt(rest)];
  change();
  if (under) rest.meant ??= under;
  for (const [form, top] of places()) {
    if (before.has(form) && Math.abs(before.get(form) - top) > NEAR) movedAt.set(form, Date.now());
  }
}

// Whether this press of the form's button was aimed at something else. The next one counts.
export function missed(form) {
  const [last, meant] = [press, rest?.meant];
  press = null;
  if (rest) rest.meant = null;
  if (!last) return false;
  // A finger shows no aim before it lands, so only the time since the move can tell.
  return last.finger ? Date.now() - (movedAt.get(form) ?? 0) < SETTLE_MS : Boolean(meant) && meant !== form;
}
