// Which job is shown. The address holds it, so Back leads from a photo to the search.

function showJob() {
  const job = location.hash === "#ask" || !data.canFind ? "ask" : "find";
  for (const name of ["find", "ask"]) {
    byId(name).hidden = name !== job;
    byId(`${name}-tab`).ariaCurrent = name === job ? "page" : null;
  }
  if (job === "ask") drawPhoto();
  byId(job === "find" ? "find-text" : memory.photo ? "ask-text" : "choose").focus();
}

byId("tabs").hidden = !data.canFind;
byId("no-folder").hidden = data.canFind;
addEventListener("hashchange", showJob);
startAsk();
startPhoto();
if (data.canFind) startFind();
showJob();
