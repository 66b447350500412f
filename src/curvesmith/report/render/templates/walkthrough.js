// The slider holds the current step. Everything else either moves it or follows it.
(() => {
  const PLAY_MILLISECONDS = 12000;
  const section = document.getElementById("walkthrough");
  const [play, back, next, slider, readout] = ["play", "back", "next", "slider", "readout"].map(
    (id) => document.getElementById(id),
  );
  const paths = JSON.parse(document.getElementById("paths").textContent);
  const moving = section.querySelectorAll(".moving");
  const scroller = section.querySelector(".scrolls");
  const headings = [...section.querySelectorAll("thead th")].map((cell) => cell.textContent);
  const rows = [...section.querySelectorAll("tbody tr")];
  const last = rows.length - 1;
  let timer = null;

  function show(wanted) {
    const step = Math.max(0, Math.min(wanted, last));
    const row = rows[step];
    slider.value = step;
    moving.forEach((path, panel) => path.setAttribute("d", paths[panel][step]));
    rows.forEach((each) => each.setAttribute("aria-current", each === row));
    // Only the table scrolls: scrollIntoView would pull the page away from the plots.
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
    readout.textContent = [...row.cells]
      .map((cell, column) => `${headings[column]}\u00a0${cell.textContent}`)
      .filter((text) => !text.startsWith("d/d "))
      .join(" · ");
    slider.setAttribute("aria-valuetext", readout.textContent);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
    readout.setAttribute("aria-live", "polite");
  }

  function start() {
    if (slider.valueAsNumber === last) show(0);
    play.textContent = "Pause";
    readout.setAttribute("aria-live", "off");
    timer = setInterval(() => {
      show(slider.valueAsNumber + 1);
      if (slider.valueAsNumber === last) pause();
    }, Math.min(PLAY_MILLISECONDS / rows.length, 500));
  }

  function goTo(step) {
    pause();
    show(step);
  }

  play.addEventListener("click", () => (timer === null ? start() : pause()));
  back.addEventListener("click", () => goTo(slider.valueAsNumber - 1));
  next.addEventListener("click", () => goTo(slider.valueAsNumber + 1));
  slider.addEventListener("input", () => goTo(slider.valueAsNumber));
  rows.forEach((row, step) => row.addEventListener("click", () => goTo(step)));
  show(0);
})();
