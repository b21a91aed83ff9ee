// The page: it starts Plotly, shows one part at a time, and lets a statement show its evidence.

const viewers = new Map();
let lastShown = null; // a viewer

/** Return the viewer of an element. It is made when it is first shown, as a page may have many. */
function viewerOf(element) {
  if (!viewers.has(element)) viewers.set(element, new Viewer(element));
  return viewers.get(element);
}

function showPart() {
  const parts = [...document.querySelectorAll(".part")];
  const shown = parts.find((part) => `#${part.id}` === location.hash) ?? parts[0];
  for (const part of parts) part.hidden = part !== shown;
  for (const link of document.querySelectorAll("td a")) {
    link.ariaCurrent = link.hash === `#${shown?.id}` ? "true" : null;
  }
  for (const element of document.querySelectorAll(".viewer")) {
    if (element.closest("[hidden]")) continue;
    const viewer = viewerOf(element);
    if (lastShown) viewer.adoptUnits(lastShown);
    lastShown = viewer;
  }
  return shown;
}

function followClick(event) {
  if (String(getSelection())) return; // Somebody is copying the text.
  const statement = event.target.closest("[data-focus]");
  if (statement) {
    const element = statement.parentElement.querySelector(".viewer");
    viewerOf(element).focus(JSON.parse(statement.dataset.focus));
  }
  const link = event.target.closest("tr")?.querySelector("a");
  if (link) {
    event.preventDefault(); // The table stays in view, for the next click.
    history.pushState(null, "", link.hash);
    showPart().querySelector("h2").scrollIntoView({ block: "nearest" });
  }
}

const library = document.createElement("script");
library.textContent = new TextDecoder().decode(await unpack(document.getElementById("library").textContent));
document.head.append(library);
addEventListener("hashchange", showPart);
document.addEventListener("click", followClick);
showPart();
