// Keeps "3 h 20 min" and "5 min ago" current, in the words of web/clock.py.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
// Deadlines go by the site's clock, not this device's.
const skew = Date.parse(document.body.dataset.now) - Date.now();

function span(seconds, parts) {
  let left = Math.max(0, Math.floor(seconds));
  const first = UNITS.findIndex(([, size]) => Math.max(left, 1) >= size);
  const words = [];
  for (const [unit, size] of UNITS.slice(first, first + parts)) {
    const count = Math.floor(left / size);
    left %= size;
    if (count || !words.length) words.push(`${count} ${unit}`);
  }
  return words.join(" ");
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-clock]")) {
    const past = (Date.now() + skew - Date.parse(time.dateTime)) / 1000;
    const words = time.dataset.clock === "left" ? span(-past, 2) : past < 60 ? "just now" : `${span(past, 1)} ago`;
    if (time.textContent !== words) time.textContent = words;
  }
}, 1000);
