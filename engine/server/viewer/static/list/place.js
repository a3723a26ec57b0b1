// Back returns to the row at which the list was left. A row is kept, and no offset, because new runs push it down.

export function keepPlace() {
  let wanted = null;

  function remember(event) {
    if (!event.target.closest("a")) return;
    const clicked = event.target.closest("[data-run]");
    const top = (row) => row.getBoundingClientRect().top;
    const row = clicked ?? [...document.querySelectorAll("[data-run]")].find((one) => top(one) >= 0);
    const place = row && (clicked || scrollY) ? { run: row.dataset.run, top: top(row), clicked: !!clicked } : null;
    history.replaceState({ place }, "");
  }

  document.addEventListener("click", remember, true);
  return {
    recall: () => (wanted = history.state?.place),
    /** Sees each row as it comes on screen. */
    restore(row) {
      if (row.dataset.run !== wanted?.run) return;
      scrollBy(0, row.getBoundingClientRect().top - wanted.top);
      if (wanted.clicked) row.querySelector("a").focus({ preventScroll: true });
      wanted = null;
    },
    stop: () => document.removeEventListener("click", remember, true),
  };
}
