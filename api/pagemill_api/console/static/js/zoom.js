// The size of the page's image. What is in the middle of the pane stays there.

import { byId, setText } from "./dom.js";

const STEPS = [0.5, 0.75, 1, 1.5, 2, 3, 4];

export function offerZoom() {
  const [pane, sheet] = [byId("image-pane"), byId("sheet")];
  let zoom = 1;

  function zoomTo(wanted) {
    const middle = (start, shown, whole) => (start + shown / 2) / whole;
    const x = middle(pane.scrollLeft, pane.clientWidth, pane.scrollWidth);
    const y = middle(pane.scrollTop, pane.clientHeight, pane.scrollHeight);
    zoom = Math.min(Math.max(wanted ?? zoom, STEPS[0]), STEPS.at(-1));
    sheet.style.width = `${zoom * 100}%`;
    const [left, top] = [x * pane.scrollWidth, y * pane.scrollHeight];
    pane.scrollTo(left - pane.clientWidth / 2, top - pane.clientHeight / 2);
    setText(byId("zoom-fit"), `${Math.round(zoom * 100)}%`);
  }

  byId("zoom-in").onclick = () => zoomTo(STEPS.find((step) => step > zoom));
  byId("zoom-out").onclick = () => zoomTo(STEPS.findLast((step) => step < zoom));
  byId("zoom-fit").onclick = () => zoomTo(1);
  sheet.ondblclick = () => zoomTo(zoom === 1 ? 2 : 1);
  // A pinch on a touchpad comes as this too.
  const onWheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomTo(zoom * Math.exp(-event.deltaY / 300));
  };
  pane.addEventListener("wheel", onWheel, { passive: false });
}
