// What a person has begun to write in a form: it outlives Back and a reload, and is sent once however often they try.

const random = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
const box = (form) => form?.querySelector("textarea[name=text]:not(.editor)");
// A tab is one person's, until they sign out.
const name = (form) => `draft ${form.elements.proof?.value.slice(0, 8)} ${form.dataset.draft ?? `${form.getAttribute("action")} ${form.elements.ticket?.value ?? ""}`}`;
const owner = (form) => form.getAttribute("id") ?? "";

function stored(form) {
  try { return JSON.parse(sessionStorage.getItem(name(form))) ?? {}; } catch { return {}; }
}

function store(form, draft) {
  try { draft ? sessionStorage.setItem(name(form), JSON.stringify(draft)) : sessionStorage.removeItem(name(form)); } catch {}
}

const begun = new WeakMap();

// The key, and the fields that say what the writer had before them. A live update must change neither.
function fields(form) {
  if (!begun.has(form)) {
    const pinned = [...form.querySelectorAll("[data-as-first-typed]")].map((field) => [field.name, field.value]);
    begun.set(form, { key: random(), ...Object.fromEntries(pinned) });
  }
  return begun.get(form);
}

export function filled(form, button) {
  const data = new FormData(form, button);
  for (const [field, value] of Object.entries(fields(form))) data.set(field, value);
  return data;
}

// Retinue has answered, so the next try is a new one. If it took the words, they are no draft any more.
export function answered(form, taken) {
  begun.delete(form);
  if (!box(form)) return;
  store(form, taken ? null : { owner: owner(form), text: box(form).value });
}

export function restore() {
  for (const form of document.forms) {
    const draft = box(form) && !box(form).value && stored(form);
    if (!draft?.text || draft.owner !== owner(form)) continue;
    box(form).value = draft.text;
    if (draft.fields) begun.set(form, draft.fields);
    form.closest("details")?.setAttribute("open", "");
  }
}

addEventListener("input", ({ target }) => {
  const { form } = target;
  if (target !== box(form)) return;
  if (!target.value) begun.delete(form);
  store(form, target.value && { owner: owner(form), text: target.value, fields: fields(form) });
});
