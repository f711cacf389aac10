// What the checks found on a page: numbered marks on its image, and both readings above its text.

import { element, placeOver, reveal } from "./dom.js";

export function showFindings(findings, list, markLayer, imagePane) {
  const placed = findings.filter((finding) => finding.bbox || finding.read || finding.expected);
  const items = placed.map(itemOf);
  const marks = placed.map((finding, index) => finding.bbox && markOf(finding, index));
  marks.forEach((mark, index) => mark && link(mark, items[index], imagePane));
  list.replaceChildren(...items);
  markLayer.replaceChildren(...marks.filter(Boolean));
}

const toneOf = ({ code }) => (code === "corrected" ? "succeeded" : "warned");

function itemOf(finding) {
  const quoted = (label, text) => [
    element("dt", {}, label),
    text ? element("dd", { dir: "auto" }, text) : element("dd", { className: "quiet" }, "nothing"),
  ];
  const item = element("li", { tabIndex: 0 }, finding.detail);
  if (finding.read || finding.expected) {
    const expected = finding.code === "unreadable" ? [] : quoted("Expected", finding.expected);
    item.append(element("dl", {}, ...quoted("Read", finding.read), ...expected));
  }
  item.dataset.tone = toneOf(finding);
  return item;
}

function markOf(finding, index) {
  const mark = element("div");
  Object.assign(mark.dataset, { number: index + 1, tone: toneOf(finding) });
  placeOver(mark, finding.bbox);
  return mark;
}

function link(mark, item, imagePane) {
  const light = (isLit) => [mark, item].forEach((part) => part.classList.toggle("lit", isLit));
  item.onpointerenter = mark.onpointerenter = () => light(true);
  item.onpointerleave = mark.onpointerleave = item.onblur = () => light(false);
  item.onfocus = () => {
    light(true);
    reveal(mark, imagePane);
  };
  mark.onclick = () => item.focus();
}
