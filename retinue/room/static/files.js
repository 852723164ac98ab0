// Files in a message box: chosen, pasted or dropped. Too many or too large are refused before anything is sent.

const picker = (target) => target.closest?.("form")?.querySelector("input[type=file]");

function check(input) {
  const { most, bytes, total, refusal } = input.dataset;
  const sizes = [...input.files].map((file) => file.size);
  const fits = sizes.length <= most && sizes.every((size) => size <= bytes) && sizes.reduce((a, b) => a + b, 0) <= total;
  input.setCustomValidity(fits ? "" : refusal);
  input.reportValidity();
}

function add(event, given) {
  const input = picker(event.target);
  if (!input || !given.files.length) return;
  event.preventDefault();
  const all = new DataTransfer();
  for (const file of [...input.files, ...given.files]) all.items.add(file);
  input.files = all.files;
  check(input);
}

addEventListener("change", ({ target }) => target.type === "file" && check(target));
// Cells copied from a spreadsheet come as text and as a picture, and the text is what is meant.
addEventListener("paste", (event) => event.clipboardData.types.includes("text/plain") || add(event, event.clipboardData));
addEventListener("drop", (event) => add(event, event.dataTransfer));
addEventListener("dragover", (event) => picker(event.target) && event.dataTransfer.types.includes("Files") && event.preventDefault());
