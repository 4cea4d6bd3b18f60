"use strict";

const collator = new Intl.Collator("en", { numeric: true });

// A cell as a number where it reads as one, so that 1e-05 sorts before 0.1.
function keyOf(cell) {
  const text = cell.textContent.trim();
  const number = Number(text.replace(/^(-?)inf$/, "$1Infinity"));
  return text === "" ? null : Number.isNaN(number) ? text : number;
}

// Numbers, then text, then blanks, whichever way the column is sorted.
function compare(a, b, sign) {
  const kind = (key) => (key === null ? 2 : typeof key === "string" ? 1 : 0);
  if (kind(a) !== kind(b) || a === b) return kind(a) - kind(b);
  return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
}

// Only the rows on show stay in the document, which keeps a long table quick.
function enliven(box) {
  const [body, rest] = box.querySelectorAll("tbody");
  const heads = [...box.querySelectorAll("th")];
  const more = box.querySelector(".more");
  const original = [...body.rows, ...rest.rows];
  let rows = original;
  let count = body.rows.length;
  rest.replaceChildren();

  function show() {
    const shown = rows.slice(0, count);
    for (const row of shown) heads.forEach((head, i) => (row.cells[i].className = head.className));
    body.replaceChildren(...shown);
    more.hidden = count >= rows.length;
    more.textContent = `Show more (${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")})`;
  }

  heads.forEach((head, i) => head.addEventListener("click", () => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = original.map((row) => [keyOf(row.cells[i]), row]);
    rows = keyed.sort((a, b) => compare(a[0], b[0], sign)).map((pair) => pair[1]);
    show();
  }));
  more.addEventListener("click", () => {
    count *= 5;
    show();
  });
  show();
}

// One at a time, so that the page can be read while the rest are drawn.
async function drawFigures() {
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    typesetMath: false,
    modeBarButtonsToRemove: ["select2d", "lasso2d"],
  };
  for (const figure of document.querySelectorAll("figure")) {
    const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
    // On a touch screen a drag scrolls the page, until the reader picks a tool.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    try {
      await Plotly.newPlot(figure.querySelector(".plot"), data, layout, config);
    } catch (error) {
      console.error(error);
    }
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.ready = "true";
}

// Phones hide scroll bars, so say when there is more to the side.
const overflow = new ResizeObserver((entries) => {
  for (const { target } of entries) target.classList.toggle("wide", target.scrollWidth > target.clientWidth + 8);
});

document.querySelectorAll(".table").forEach(enliven);
document.querySelectorAll(".scroll").forEach((box) => overflow.observe(box));
drawFigures();
