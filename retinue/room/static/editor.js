// The editor of team.yml. An edit is its text and the version that it began from, and outlives the page until it is applied.

import { parse, reasonIn, refuse } from "./replies.js";

const form = document.getElementById("configure");
const { text, version } = form.elements;
const verdict = document.getElementById("verdict");
const name = `team.yml ${form.dataset.author}`;
// The tab's own edit comes first. The browser's outlives the tab.
const STORES = ["sessionStorage", "localStorage"];

const editIn = (page) => ({ text: page.getElementById("text").value, version: page.querySelector(".numbered [name=version]").value });
// The text in force, if that is what the editor was last given.
let untouched = verdict.children.length && !document.getElementById("applied") ? null : text.value;

function keep() {
  const edit = text.value === untouched ? null : JSON.stringify(editIn(document));
  try {
    // Another tab's edit is not this one's to delete.
    if (!edit && localStorage.getItem(name) === sessionStorage.getItem(name)) localStorage.removeItem(name);
    if (!edit) sessionStorage.removeItem(name);
    for (const store of edit ? STORES : []) window[store].setItem(name, edit);
  } catch {}
}

function kept() {
  try { return STORES.map((store) => JSON.parse(window[store].getItem(name))).find(Boolean); } catch {}
}

function number() {
  const count = text.value.split("\n").length;
  document.getElementById("numbers").textContent = Array.from({ length: count }, (_, at) => at + 1).join("\n");
  text.rows = count + 1;
  text.scrollTop = 0;
}

function show(edit) {
  if (text.value !== edit.text) text.value = edit.text;
  version.value = edit.version;
  number();
  keep();
}

async function takeTextInForce(unless = () => false) {
  const edit = editIn(await parse(await fetch("/room/settings")));
  if (unless()) return;
  untouched = edit.text;
  verdict.replaceChildren();
  show(edit);
}

async function send(button) {
  const sent = text.value;
  const response = await fetch("/room/settings", { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
  if (response.redirected) {
    // It was applied, and its author is an owner no more.
    untouched = sent;
    keep();
    return location.assign(response.url);
  }
  const page = await parse(response);
  if (!response.ok) return refuse(form, reasonIn(page));
  const applied = page.getElementById("applied");
  const edit = editIn(page);
  if (applied) untouched = edit.text;
  if (text.value === sent) show(edit);
  // They have typed on, so a review would be of another text.
  else if (!applied) return;
  else show({ ...edit, text: text.value });
  verdict.replaceChildren(...page.getElementById("verdict").childNodes);
  verdict.scrollIntoView({ block: "nearest" });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".refusal")?.remove();
  await send(event.submitter).catch(() => refuse(form, document.body.dataset.offline));
  form.ariaBusy = null;
});

text.addEventListener("input", () => {
  // Problems stay, to be worked through. A review is of one text only.
  if (verdict.querySelector("[name=seal], .good")) verdict.replaceChildren();
  number();
  keep();
});

form.addEventListener("click", (event) => {
  const { line, question } = event.target.closest("[data-line], #discard")?.dataset ?? {};
  if (question && text.value !== untouched && confirm(question)) takeTextInForce().catch(() => refuse(form, document.body.dataset.offline));
  if (!line) return;
  event.preventDefault();
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.parentElement.scrollTop = (line - 4) * parseFloat(getComputedStyle(text).lineHeight);
});

// An editor that nobody has typed in follows the version in force.
const standing = document.getElementById("standing");
new MutationObserver(() => {
  const busy = () => text.value !== untouched || form.ariaBusy;
  if (!busy() && standing.dataset.version !== version.value) takeTextInForce(busy).catch(() => {});
}).observe(standing, { attributeFilter: ["data-version"] });

const draft = text.value === untouched && kept();
if (draft) show(draft);
// Checking it says at once that this is not the text in force, and brings in what others have applied since.
if (draft && draft.text !== untouched) form.requestSubmit();
