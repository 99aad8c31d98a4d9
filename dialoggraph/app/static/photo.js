// Which photo is asked about: one of the results, or a file that is chosen, dropped or pasted.

function openPhoto(photo) {
  memory.photo = photo;
  chosenLine = editing = null;
  remember();
  if (location.hash === "#ask") showJob();
  else location.hash = "ask";
}

function openFile(file) {
  if (!file) return;
  const limit = data.maxUploadBytes;
  if (file.size > limit) return showProblem(`This file is larger than the limit of ${limit / 1e6} MB.`);
  showProblem("");
  post(`upload?${new URLSearchParams({ name: file.name })}`, file).then(openPhoto, (error) => showProblem(error.message));
}

function drawPhoto() {
  const { photo } = memory;
  byId("welcome").hidden = photo !== null;
  byId("chat").hidden = byId("stage").hidden = photo === null;
  if (photo === null) return;
  // Or the last photo would stand beside the new dialog until the new one has come.
  byId("photo").removeAttribute("src");
  byId("photo").src = photoAddress(photo, "large");
  byId("photo-name").textContent = photo.folder ? `${photo.folder}/${photo.name}` : photo.name;
  drawChat();
  scrollToEnd("ask-frame");
  // The model gets ready while the first question is typed.
  const isAnswered = currentChat().turns.every((turn) => turn.reply);
  attempt(isAnswered ? () => post("ask", { photo: photo.key }) : answerAll);
}

function startPhoto() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  byId("choose").onclick = byId("choose-another").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    openFile(target.files[0]);
    target.value = "";
  };
  addEventListener("paste", ({ clipboardData }) => openFile(clipboardData.files[0]));
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    openFile(event.dataTransfer.files[0]);
  });
}
