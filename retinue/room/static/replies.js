// Reading what Retinue answers to a form, and showing a refusal beside it.

export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
export const reasonIn = (page) => page.getElementById("reason")?.textContent ?? page.body.textContent;

export function refuse(form, reason) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad refusal", role: "alert", textContent: reason });
  (form.isConnected ? form : document.getElementById("banners")).append(notice);
}
