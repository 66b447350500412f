// Steps through a solver's run. The slider holds the current step, and all else moves or follows it.
// `draw` is given each step, and `rules` has the update that follows each.
function stepPlayer(draw) {
  const [PLAY_MILLISECONDS, SLOWEST_STEP] = [12000, 500];
  const [play, back, next, slider, readout, rule, steps] = [
    "play", "back", "next", "slider", "readout", "rule", "steps",
  ].map((id) => document.getElementById(id));
  let [rows, headings, rules, timer] = [[], [], [], null];

  function show(wanted) {
    const step = Math.max(0, Math.min(wanted, rows.length - 1));
    const [row, scroller] = [rows[step], steps.querySelector(".scrolls")];
    slider.value = step;
    rows.forEach((each) => each.setAttribute("aria-current", each === row));
    // Only the table scrolls: scrollIntoView would pull the page away from the plots.
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
    readout.textContent = [...row.cells]
      .map((cell, column) => cell.textContent && `${headings[column]}\u00a0${cell.textContent}`)
      .filter((text) => text && !text.startsWith("d/d "))
      .join(" · ");
    rule.textContent = rules[step];
    slider.setAttribute("aria-valuetext", readout.textContent);
    draw(step);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
    readout.setAttribute("aria-live", "polite");
  }

  function start() {
    const isAtEnd = () => slider.valueAsNumber === rows.length - 1;
    if (isAtEnd()) show(0);
    play.textContent = "Pause";
    readout.setAttribute("aria-live", "off");
    timer = setInterval(() => {
      show(slider.valueAsNumber + 1);
      if (isAtEnd()) pause();
    }, Math.min(PLAY_MILLISECONDS / rows.length, SLOWEST_STEP));
  }

  function goTo(step) {
    pause();
    show(step);
  }

  function load(newRules, step) {
    rules = newRules;
    headings = [...steps.querySelectorAll("thead th")].map((cell) => cell.textContent);
    rows = [...steps.querySelectorAll("tbody tr")];
    rows.forEach((row, place) => row.addEventListener("click", () => goTo(place)));
    slider.max = rows.length - 1;
    goTo(step);
  }

  play.addEventListener("click", () => (timer === null ? start() : pause()));
  back.addEventListener("click", () => goTo(slider.valueAsNumber - 1));
  next.addEventListener("click", () => goTo(slider.valueAsNumber + 1));
  slider.addEventListener("input", () => goTo(slider.valueAsNumber));
  return { load, start, pause };
}
