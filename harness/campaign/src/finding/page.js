"use strict";

const stages = document.getElementById("stages");
const labels = new Set(stages.textContent.match(/^[\w.]+(?=:$)/gm));

// Wraps each value and block name in an element of its own. It makes only text nodes, never markup.
for (const root of document.querySelectorAll("#stages pre, #graphs text")) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const pieces = node.data.split(/([%@]?[\w.]+)/).map((piece) => {
      if (!piece.startsWith("%") && !labels.has(piece)) return piece;
      const tag = root.localName === "text" ? "tspan" : "span";
      const element = document.createElementNS(root.namespaceURI, tag);
      element.textContent = element.dataset.name = piece;
      return element;
    });
    node.replaceWith(...pieces);
  }
}

let nextHue = 50;

/** Marks every mention of `name` in a colour of its own, or unmarks them all. */
function toggle(name) {
  const mentions = [...document.querySelectorAll("[data-name]")].filter((e) => e.dataset.name === name);
  for (const mention of mentions) {
    mention.toggleAttribute("data-colour");
    mention.style.setProperty("--hue", nextHue);
  }
  nextHue = (nextHue + 137) % 360;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.name) toggle(target.dataset.name);
});
if (stages.dataset.wrong) toggle(stages.dataset.wrong);

const guilty = stages.querySelector(".guilty");
if (guilty) stages.scrollLeft = guilty.offsetLeft + guilty.offsetWidth / 2 - stages.clientWidth / 2;
