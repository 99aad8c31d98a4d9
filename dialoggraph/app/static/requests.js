// Talking to the server, and saying what is being waited for or went wrong.

const POLL_MILLISECONDS = 500;
const GONE = "The server does not answer. If it was stopped, start it again and open its new address.";

let openRequests = 0;
let polling = false;
let onIndexed = () => {};

// Addresses are relative, so each carries the token of the page's own.
async function request(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(GONE)));
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response.headers.get("content-type") === "application/json" ? response.json() : response.blob();
}

async function post(path, content) {
  openRequests += 1;
  followStatus();
  try {
    return await request(path, { method: "POST", body: content instanceof Blob ? content : JSON.stringify(content) });
  } finally {
    openRequests -= 1;
    if (openRequests === 0) say("doing", "");
  }
}

// A screen reader repeats a text that is set again.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showProblem(text, retry) {
  byId("problem").hidden = !text;
  say("problem-text", text);
  Object.assign(byId("retry"), { hidden: !retry, onclick: retry });
}

// Runs `action`, and offers to run it again if it fails.
async function attempt(action) {
  showProblem("");
  try {
    await action();
  } catch (error) {
    showProblem(error.message, () => attempt(action));
  }
}

async function followStatus() {
  if (polling) return;
  polling = true;
  try {
    for (let busy = true; busy; ) {
      const status = await request("status");
      drawStatus(status);
      onIndexed(status.index);
      busy = openRequests > 0 || status.doing !== null || !status.index.finished;
      if (busy) await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
  } catch (error) {
    say("doing", "");
    showProblem(error.message);
  } finally {
    polling = false;
  }
}

function drawStatus({ doing, index }) {
  const { searchable, done, total, finished, unreadable } = index;
  const indexing = !finished && total > 0;
  const count = searchable ? counted(searchable, "photo") : "";
  say("doing", doing ?? "");
  say("indexed", indexing ? `Indexing: ${done.toLocaleString("en")} of ${counted(total, "photo")}` : count);
  Object.assign(byId("progress"), { hidden: !indexing, max: total || 1, value: done });
  const [summary, list] = byId("unreadable").children;
  byId("unreadable").hidden = unreadable.length === 0;
  summary.textContent = `${counted(unreadable.length, "file")} passed over`;
  if (list.children.length !== unreadable.length) fill(list, ...unreadable.map((reason) => html("li", {}, reason)));
}

const photoAddress = (photo, size) => `photo/${size}/${photo.key}`;

function download(blob, name) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
