// A link such as #value/ms may name a unit, or spell a label in its own way. This finds its number.
function showTheNumber() {
  const plain = (text) => {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  };
  if (!location.hash || document.querySelector(":target")) return;
  const wanted = plain(location.hash.slice(1));
  const within = [...document.querySelectorAll("[id]")].filter((one) =>
    `${wanted}/`.startsWith(`${plain(one.id)}/`),
  );
  if (within.length) location.replace(`#${within.at(-1).id}`);
  else showOtherThreshold(wanted);
}

// A study's table has fast_p at six values of p. Any other is counted from its entries.
function showOtherThreshold(wanted) {
  const [, group, p] = wanted.match(/^(?:group\/(.+)\/)?fast_(\d+(?:\.\d+)?)(?:\/[^/]+)?$/) ?? [];
  const line = document.querySelector(".other-threshold");
  const speedUps = [...document.querySelectorAll("[data-speed-up]")]
    .filter((row) => group === undefined || row.dataset.group === group)
    .map((row) => row.dataset.speedUp);
  if (!p || !line || !speedUps.length) return;
  const faster = speedUps.filter((speedUp) => Number(speedUp) > Number(p)).length;
  const percent = (100 * faster) / speedUps.length;
  const share = `${percent.toFixed(percent > 0 && percent < 1 ? 3 : 1)}%`;
  const value = speedUps.includes("unknown") ? "unavailable" : `${share}, or ${faster} of ${speedUps.length}`;
  line.textContent = `fast_${p}${group ? ` of ${group}` : ""} is ${value}.`;
  line.hidden = false;
  line.id = location.hash.slice(1);
  line.scrollIntoView({ block: "center" });
}
showTheNumber();
addEventListener("hashchange", showTheNumber);

// A heading of a sortable table becomes a button. Cells with no number go last.
for (const table of document.querySelectorAll("[data-sortable]")) {
  const headings = [...table.tHead.rows[0].cells];
  const byText = new Intl.Collator(undefined, { numeric: true }).compare;
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.textContent = heading.textContent;
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const compare = (one, other) => {
        if (!heading.matches(".number")) return sign * byText(one.textContent, other.textContent);
        const lacking = !one.dataset.number - !other.dataset.number;
        return lacking || sign * (one.dataset.number - other.dataset.number) || 0;
      };
      const rows = [...table.tBodies[0].rows];
      rows.sort((one, other) => compare(one.cells[column], other.cells[column]));
      table.tBodies[0].append(...rows);
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = sign === 1 ? "ascending" : "descending";
    });
  });
}
