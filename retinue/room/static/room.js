// The pages work without this. It keeps them live, sends forms in place, and adds the keys.

import { missed, unasked } from "./aim.js";
import { answered, filled, restore } from "./drafts.js";
import { morph } from "./morph.js";
import { parse, reasonIn, refuse } from "./replies.js";
import { tellTimes } from "./times.js";
import "./files.js";
import "./keys.js";

const atTheEnd = () => innerHeight + scrollY >= document.documentElement.scrollHeight - 80;
const toTheEnd = () => document.querySelector("[data-follow]") && scrollTo(0, document.documentElement.scrollHeight);

// When cards move, a click that was meant for one must not land on another.
const cards = () => [...document.querySelectorAll(".request")].map((card) => card.id).join();
let steadyAt = 0;

function update(change) {
  const before = cards();
  change();
  if (!cards().startsWith(before)) steadyAt = Date.now() + 700;
  tellTimes();
}

let turn = Promise.resolve();
let waiting = false;

function refresh() {
  if (waiting) return;
  waiting = true;
  turn = turn.then(async () => {
    waiting = false;
    const response = await fetch(location.href);
    if (response.status === 401) return location.reload();
    if (!response.ok) return;
    const page = await parse(response);
    const following = atTheEnd();
    update(() => unasked(() => {
      for (const part of document.querySelectorAll("[data-live]")) {
        const fresh = page.getElementById(part.id);
        if (fresh) morph(part, fresh);
      }
    }));
    document.title = page.title;
    if (following) toTheEnd();
  }).catch(() => {});
}

// A browser allows a site only a few connections, so a tab that is hidden gives its own up.
let events;
function listen() {
  events?.close();
  if (document.hidden) return;
  const stale = document.getElementById("stale");
  const mine = (events = new EventSource(`/room/live?ticket=${document.getElementById("main").dataset.ticket}`));
  mine.onmessage = () => { stale.hidden = true; refresh(); };
  mine.onerror = () => {
    stale.hidden = false;
    if (mine.readyState === EventSource.CLOSED) setTimeout(() => { refresh(); listen(); }, 3000);
  };
}

async function send(form, button) {
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const data = filled(form, button);
  const response = await fetch(action, { method: "POST", body: form.enctype === "multipart/form-data" ? data : new URLSearchParams(data) });
  const page = await parse(response);
  // A proxy's error says nothing of whether the form arrived.
  if (response.status < 500) answered(form, response.ok);
  if (!response.ok) return refuse(form, reasonIn(page));
  form.reset();
  form.closest(".follow, .fold")?.removeAttribute("open");
  if (response.redirected && new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
  update(() => morph(document.getElementById("main"), page.getElementById("main")));
  form.reset();
  toTheEnd();
}

// The theme and the language change in place, so nothing that is typed is lost.
async function prefer(form, button) {
  const response = await fetch(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
  if (!response.ok) return location.reload();
  const page = await parse(response);
  morph(document.body, page.body);
  for (const name of ["lang", "data-theme"]) document.documentElement.setAttribute(name, page.documentElement.getAttribute(name));
  document.title = page.title;
  tellTimes();
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches("#prefer") && event.submitter?.name) {
    event.preventDefault();
    return prefer(form, event.submitter).catch(() => refuse(form, document.body.dataset.offline));
  }
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy) return;
  document.querySelectorAll(".refusal").forEach((notice) => notice.remove());
  if (missed(form) || (form.closest(".request") && Date.now() < steadyAt)) return refuse(form, document.body.dataset.moved);
  if (question && !confirm(question)) return;
  form.ariaBusy = "true";
  await send(form, event.submitter).catch(() => refuse(form, document.body.dataset.offline));
  form.ariaBusy = null;
});

function enter() {
  const door = document.getElementById("enter");
  if (!door || location.hash.length < 20) return;
  door.elements.code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  door.submit();
}

enter();
addEventListener("hashchange", enter);
if (document.getElementById("main")) {
  restore();
  listen();
  document.addEventListener("visibilitychange", listen);
  tellTimes();
  setInterval(tellTimes, 1000);
  toTheEnd();
}
