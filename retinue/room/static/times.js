// Times in the reader's language and zone: how long ago, how long is left, or on which day.

// The server needs the zone to show and read a deadline in a form.
document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/room; max-age=31536000; samesite=lax`;

let language, relative, dates;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

function words(seconds, left) {
  if (left && seconds < 3600) {
    const rest = Math.max(0, Math.floor(seconds));
    return `${Math.floor(rest / 60)}:${String(rest % 60).padStart(2, "0")}`;
  }
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", Infinity];
  const count = Math.round(seconds / size) || 0;
  if (left) return count.toLocaleString(language, { style: "unit", unit, unitDisplay: "long" });
  return relative.format(count, unit);
}

export function tellTimes() {
  if (language !== document.documentElement.lang) {
    language = document.documentElement.lang;
    relative = new Intl.RelativeTimeFormat(language, { style: "narrow", numeric: "auto" });
    dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
  }
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const text = time.classList.contains("on") ? dates.format(at) : words((at - Date.now()) / 1000, time.classList.contains("left"));
    if (time.textContent !== text) time.textContent = text;
    time.title ||= at.toLocaleString(language);
  }
}
