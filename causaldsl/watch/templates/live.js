const [error, warnings, board, report, progress] =
  ["error", "warnings", "board", "report", "status"].map(id => document.getElementById(id));
// A path of -1 leaves it to the server which one is drawn.
let choice = { effect: 0, covariates: [], path: -1 };
let shownReport = "", newestRequest = 0;

// Make a change, after which the part that is being read stands where it stood.
function keepingPlace(change) {
  const top = part => part.getBoundingClientRect().top;
  const anchor = [report, board].find(part => top(part) < 0);
  const before = anchor && top(anchor), scrolled = scrollY;
  change();
  scrollTo(scrollX, anchor ? scrollY + top(anchor) - before : scrolled);
}

async function fetchBoard() {
  const own = ++newestRequest;
  const reply = await (await fetch("board", { method: "POST", body: JSON.stringify(choice) })).json();
  return own === newestRequest ? reply : null;
}

function showBoard(reply) {
  if (!reply) return;
  const controls = () => [...board.querySelectorAll("button, select")];
  const focused = controls().indexOf(document.activeElement);
  const panned = board.querySelector(".pan")?.scrollLeft;
  choice = reply.choice;
  board.innerHTML = reply.html;
  // A wide diagram shrinks only while it can be read, and then it scrolls.
  const sheet = board.querySelector(".sheet");
  if (sheet) sheet.style.minWidth = `${0.42 * sheet.querySelector("svg").width.baseVal.value}px`;
  board.querySelector(".pan")?.scrollTo(panned ?? 0, 0);
  controls()[focused]?.focus({ preventScroll: true });
}

function showState(state) {
  error.textContent = state.error;
  warnings.textContent = state.warnings;
  progress.textContent = state.isFaulty ? "This is the last good model" : state.isStale ? "Updating…" : "";
  report.classList.toggle("stale", state.isStale);
  if (state.report === shownReport) return;
  const folds = () => [...report.querySelectorAll("details")];
  const opened = folds().map(fold => fold.open);
  report.innerHTML = shownReport = state.report;
  folds().forEach((fold, place) => fold.open = Boolean(opened[place]));
}

async function choose(changes) {
  choice = { ...choice, path: -1, ...changes };
  const reply = await fetchBoard();
  keepingPlace(() => showBoard(reply));
}

board.addEventListener("change", event => choose({ effect: event.target.selectedIndex }));
board.addEventListener("click", event => {
  const { names, path } = event.target.dataset ?? {};
  if (path) choose({ path: Number(path) });
  if (!names) return;
  const clicked = JSON.parse(names), rest = choice.covariates.filter(name => !clicked.includes(name));
  choose({ covariates: rest.length < choice.covariates.length ? rest : [...rest, ...clicked] });
});

async function follow() {
  for (let state = { version: 0 }; !state.isOver;) {
    state = await (await fetch(`state/${state.version}`)).json();
    const reply = await fetchBoard();
    keepingPlace(() => { showBoard(reply); showState(state); });
  }
}

follow().catch(() => {}).then(() => progress.textContent = "Stopped: this page no longer follows the model");
