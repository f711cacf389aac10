// Formulas: marked while markdown is parsed, and typeset as MathML once it has been sanitised.

import { element } from "./dom.js";

// "$5 and $6" and "$7-$8" are prices, but "1.2$\pm$0.3" holds a formula.
const FORMULA = /\$\$((?:\\[^]|[^\\$])+)\$\$|\$(?!\s|[\d.][^$]*\$\d)((?:\\.|[^\\$\n])+)(?<!\s)\$/;
const LEADING_FORMULA = new RegExp(`^(?:${FORMULA.source})`);
const FORMULA_IN_HTML = new RegExp(String.raw`<[^<>]*>|\\\$|${FORMULA.source}`, "g");

const mark = (html, isDisplay) =>
  `<span data-maths="${isDisplay ? "display" : "inline"}">${html}</span>`;

export const mathsExtension = {
  extensions: [
    {
      name: "maths",
      level: "inline",
      start: (source) => source.indexOf("$"),
      tokenizer(source) {
        const [raw, display, inline] = LEADING_FORMULA.exec(source) ?? [];
        return raw && { type: "maths", raw, tex: display ?? inline, isDisplay: Boolean(display) };
      },
      renderer: ({ tex, isDisplay }) =>
        mark(tex.replaceAll("&", "&amp;").replaceAll("<", "&lt;"), isDisplay),
    },
  ],
  renderer: {
    // A table with merged cells is HTML, in which markdown's own rules do not apply.
    html: ({ text }) =>
      text.startsWith("<table")
        ? text.replace(FORMULA_IN_HTML, (whole, display, inline) => {
            const tex = display ?? inline;
            return tex && !/<\/?[a-z]/i.test(tex) ? mark(tex, display) : whole;
          })
        : text,
  },
};

export function typesetMaths(fragment) {
  for (const marker of fragment.querySelectorAll("[data-maths]")) {
    marker.replaceWith(typeset(marker.textContent, marker.dataset.maths === "display"));
  }
}

function typeset(tex, displayMode) {
  const formula = element("span", { className: displayMode ? "formula" : "" });
  try {
    temml.render(tex, formula, {
      displayMode,
      throwOnError: true,
      maxSize: [20, 200],
      // Temml's own \pmb sets a style attribute, which the content security policy forbids.
      macros: { "\\pmb": "\\boldsymbol" },
    });
  } catch {
    return element("code", { title: "This formula could not be typeset." }, tex);
  }
  // \label and \ref would otherwise name, and link to, parts of the console.
  for (const node of formula.querySelectorAll("[id], [href]")) {
    node.removeAttribute("id");
    node.removeAttribute("href");
  }
  return formula;
}
