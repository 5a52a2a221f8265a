// Comforts for the server's pages, which also work without them: drop, Ctrl-Enter and copy.
"use strict";

const askForm = () => document.getElementById("ask");

function reveal() {
  for (const element of document.querySelectorAll("[data-needs-script]")) element.hidden = false;
}

function say(text) {
  const status = document.getElementById("status");
  status.textContent = text;
  status.scrollIntoView({ block: "nearest" });
}

// The server keeps nothing. So an answer to files replaces this page in place, and its form gets
// the same files, for a choice to send them again.
async function sendFiles(form, submitter) {
  const files = new DataTransfer();
  for (const file of form.elements.file.files) files.items.add(file);
  const size = [...files.files].reduce((sum, file) => sum + file.size, 0);
  if (size > Number(form.dataset.limit)) return say("That is more than this server takes at once. Zip the files, or send fewer.");
  say("Resolving…");
  let page;
  try {
    const response = await fetch(form.action, {
      method: "POST",
      headers: { Accept: "text/html" },
      body: new FormData(form, submitter),
    });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return say("The files did not reach the server. Check that they are files and not folders, and try again.");
  }
  if (!page.getElementById("ask")) {
    return say(page.getElementById("failure")?.textContent ?? "The server did not answer. Reload the page: you may have to sign in again.");
  }
  for (const element of page.querySelectorAll("noscript")) element.remove();
  document.title = page.title;
  document.querySelector("style").replaceWith(page.querySelector("style"));
  document.body.replaceWith(page.body);
  askForm().elements.file.files = files.files;
  reveal();
  document.getElementById("main").focus();
  scrollTo(0, 0);
}

// The clipboard's interface needs HTTPS or localhost. Elsewhere, a selection is copied.
async function copy(button) {
  const text = document.getElementById(button.dataset.copy).textContent;
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    const area = Object.assign(document.createElement("textarea"), { value: text });
    button.after(area);
    area.select();
    isCopied = document.execCommand("copy");
    area.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = isCopied ? "Copied" : "Not copied";
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) copy(button);
});

document.addEventListener("submit", (event) => {
  if (event.target === askForm() && askForm().elements.file.files.length > 0) {
    event.preventDefault();
    sendFiles(event.target, event.submitter);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

const bringsFiles = (event) => askForm() && event.dataTransfer.types.includes("Files");

document.addEventListener("dragover", (event) => {
  if (!bringsFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});

document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));

document.addEventListener("drop", (event) => {
  if (!bringsFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  const form = askForm();
  // Files that are dropped on an answer are a new question: what was said of the old one does not hold.
  if (form.closest("details")) {
    for (const field of form.elements) {
      if (field.type === "checkbox") field.checked = false;
      else if (field.type === "text" || field.type === "textarea") field.value = "";
    }
  }
  form.elements.file.files = event.dataTransfer.files;
  form.requestSubmit();
});

reveal();
