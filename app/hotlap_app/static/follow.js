// Keeps the submission page current until the run ends, also across a restart of the site.

const INTERVAL_MS = 700;
const SLOW_INTERVAL_MS = 3000;
const TIMEOUT_MS = 15000;

const offline = document.getElementById("offline");
const announcer = document.getElementById("announcer");
let run = document.getElementById("run");

async function refresh() {
  const reply = await fetch(run.dataset.follow, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (reply.redirected) return location.reload(); // signed out
  if (!reply.ok) throw new Error(reply.statusText);
  const next = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("run");
  if (next.isEqualNode(run)) return;
  if (next.dataset.state !== run.dataset.state) announcer.textContent = next.dataset.state;
  run.replaceWith(next);
  run = next;
}

while (run.dataset.follow) {
  const slow = document.hidden || !offline.hidden;
  await new Promise((resolve) => setTimeout(resolve, slow ? SLOW_INTERVAL_MS : INTERVAL_MS));
  offline.hidden = await refresh().then(() => true, () => false);
}
