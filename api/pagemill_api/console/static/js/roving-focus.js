// Makes a container's children one stop for Tab, with the arrow keys moving among them.

export class RovingFocus {
  #stop = null;

  /** `columns` says how many children make a row, and `target` what takes the focus in each. */
  constructor(container, { columns = () => 1, target = (child) => child } = {}) {
    const targets = () => [...container.children].map(target);
    container.addEventListener("focusin", (event) => {
      if (targets().includes(event.target)) this.moveTo(event.target);
    });
    container.addEventListener("keydown", (event) => {
      if (event.target !== this.#stop || event.altKey || event.metaKey) return;
      const all = targets();
      const row = columns();
      const steps = {
        ...(row > 1 && { ArrowLeft: -1, ArrowRight: 1 }),
        ArrowUp: -row,
        ArrowDown: row,
        PageUp: -5 * row,
        PageDown: 5 * row,
        Home: -all.length,
        End: all.length,
      };
      if (!(event.key in steps)) return;
      event.preventDefault();
      const index = all.indexOf(this.#stop) + steps[event.key];
      all[Math.max(0, Math.min(index, all.length - 1))].focus();
    });
  }

  get isLost() {
    return !this.#stop?.isConnected;
  }

  /** The other children must have a `tabIndex` of -1. */
  moveTo(stop) {
    if (this.#stop) this.#stop.tabIndex = -1;
    this.#stop = stop;
    if (stop) stop.tabIndex = 0;
  }
}
