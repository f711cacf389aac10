// Untrusted markdown to inert nodes. The content security policy is the second line of defence.

import DOMPurify from "../vendor/dompurify/purify.es.mjs";
import { Marked } from "../vendor/marked/marked.esm.js";
import { element } from "./dom.js";
import { mathsExtension, typesetMaths } from "./maths.js";

const FIGURE = /^figures\/p\d+-\d+\.jpg$/;
const OUTWARD_LINK = /^(https?:\/\/|mailto:)/i;
const WORD_WITH_MARKUP = /^[^\s<]*?(?:[\\*`$]|~~|&#?\w+;)/;

const ALLOWED = {
  ALLOWED_TAGS: `a b blockquote br caption code dd del dl dt em h1 h2 h3 h4 h5 h6 hr i img li mark
    ol p pre s small span strong sub sup table tbody td tfoot th thead tr u ul`.split(/\s+/),
  ALLOWED_ATTR: ["align", "alt", "colspan", "data-maths", "href", "rowspan", "src", "start"],
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  // It belongs to a document that loads nothing, until it is put into ours.
  RETURN_DOM_FRAGMENT: true,
};

const marked = new Marked(mathsExtension, {
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  // Two of GitHub's rules change the text. `false` leaves the matter to marked's own tokenizer.
  tokenizer: {
    // Between single tildes, "5~10 and 20~30" would lose both.
    del: (source) => (source.startsWith("~~") ? false : undefined),
    // A bare address would show the escapes and the markup that follow it.
    url: (source) => (WORD_WITH_MARKUP.test(source) ? undefined : false),
  },
});

/** `loadFigure(image, path)` is called for the job's own figures. No other image is loaded. */
export function renderMarkdown(markdown, loadFigure) {
  let html;
  try {
    html = marked.parse(markdown);
  } catch {
    // Thousands of nested quotations overflow the parser's stack.
    return element("pre", {}, markdown);
  }
  const fragment = DOMPurify.sanitize(html, ALLOWED);
  for (const image of fragment.querySelectorAll("img")) {
    image.replaceWith(standIn(image.getAttribute("src") ?? "", image.alt, loadFigure));
  }
  for (const link of fragment.querySelectorAll("a")) {
    if (OUTWARD_LINK.test(link.getAttribute("href"))) {
      Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
    } else {
      link.replaceWith(...link.childNodes);
    }
  }
  typesetMaths(fragment);
  return fragment;
}

function standIn(source, alt, loadFigure) {
  if (!FIGURE.test(source)) {
    return element("span", { className: "absent" }, `Image not loaded${alt && `: ${alt}`}`);
  }
  const image = element("img", { alt });
  loadFigure(image, source);
  return image;
}
