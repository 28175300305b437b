// Keeps the runs that are ticked for comparing, across tables and pages, until the tab is closed.
const ticked = () => new Set(JSON.parse(sessionStorage.getItem("ticked") ?? "[]"));

function keep(runs) {
  sessionStorage.setItem("ticked", JSON.stringify([...runs]));
  showTicks();
}

function showTicks() {
  const runs = ticked();
  for (const box of document.querySelectorAll("[data-comparing] [type=checkbox]")) {
    box.checked = runs.has(box.value);
  }
  for (const button of document.querySelectorAll("[data-clear]")) {
    button.hidden = !runs.size;
    button.textContent = `Clear ${runs.size} ${runs.size === 1 ? "tick" : "ticks"}`;
  }
}

for (const form of document.querySelectorAll("[data-comparing]")) {
  form.addEventListener("change", ({ target }) => {
    const runs = ticked();
    runs[target.checked ? "add" : "delete"](target.value);
    keep(runs);
  });
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("run");
    for (const run of ticked()) formData.append("run", run);
  });
  form.querySelector("[data-clear]").addEventListener("click", () => keep([]));
}
addEventListener("pageshow", showTicks);
showTicks();
