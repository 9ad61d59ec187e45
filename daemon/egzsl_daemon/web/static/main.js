// The frame around the pages: tabs, the daemon's health, and which page is shown.

import { keepToken, poll } from "./lib/api.js";
import { fill, h, icon, redraw, shortcuts } from "./lib/dom.js";
import { sentence } from "./lib/format.js";
import { classNames, refresh, store, watch } from "./lib/store.js";
import { closeDialogs, workUnderWay } from "./parts/dialogs.js";
import { acceptDrops } from "./parts/upload.js";
import { cameraPage } from "./views/camera.js";
import { classPage } from "./views/class.js";
import { classesPage } from "./views/classes.js";
import { cameraHistoryPage, historyPage } from "./views/history.js";
import { livePage } from "./views/live.js";
import { modelPage } from "./views/model.js";
import { reviewPage } from "./views/review.js";
import { lockedPage, startingPage } from "./views/waiting.js";

const TABS = {
  live: "Live",
  review: "Review",
  history: "History",
  classes: "Classes",
  model: "Model",
};
const PAGES = new Map([
  ["live", { tab: "live", draw: livePage }],
  ["camera", { tab: "live", draw: cameraPage }],
  ["review", { tab: "review", draw: reviewPage }],
  ["history", { tab: "history", draw: historyPage }],
  ["timeline", { tab: "history", draw: cameraHistoryPage }],
  ["classes", { tab: "classes", draw: classesPage }],
  ["class", { tab: "classes", draw: classPage }],
  ["model", { tab: "model", draw: modelPage }],
]);

const byId = (id) => document.getElementById(id);
const suggestions = document.body.appendChild(h("datalist", { id: "class-names" }));
const forever = new AbortController().signal;
let shown = { leave: new AbortController() };

function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const page = PAGES.get(path) ?? PAGES.get("live");
  return { ...page, name: new URLSearchParams(query).get("name") ?? "" };
}

function showPage() {
  let { draw, name } = route();
  if (store.error?.status === 401) draw = lockedPage;
  else if (!store.status || store.starting) draw = startingPage;
  if (draw === shown.draw && name === shown.name) return;
  shown.leave.abort();
  closeDialogs();
  shown = { draw, name, leave: new AbortController() };
  byId("page").focus();
  fill(byId("page"), draw(shown.leave.signal, name));
  window.scrollTo(0, 0);
}

function drawTabs([current, waiting]) {
  return Object.entries(TABS).map(([tab, title]) =>
    h(
      "a",
      { href: `#/${tab}`, title: `${title} (${title[0]})`, "aria-current": tab === current },
      icon(tab),
      title,
      tab === "review" && waiting > 0 && h("span.badge", waiting),
    ),
  );
}

function health() {
  const { status, error } = store;
  if (error?.status === 401) return ["idle", "Locked", []];
  if (error) return ["bad", "Offline", [`${error.message}; the console keeps trying`]];
  if (!status) return ["idle", "Connecting", []];
  const problems = [...status.problems];
  if (status.fallback) problems.push(`the GPU is not in use: ${status.fallback}`);
  if (status.labels_lost) problems.push("some labels were lost, so the model may be partial");
  return [problems.length ? "warn" : status.ready ? "good" : "idle", status.topic, problems];
}

function update() {
  const [mood, text, problems] = health();
  byId("page").classList.toggle("stale", mood === "bad");
  redraw(byId("tabs"), [route().tab, store.to_review], drawTabs);
  redraw(byId("health"), [mood, text], () => [h(`span.dot.${mood}`), h("span.clip", text)]);
  redraw(byId("problems"), problems, () => problems.map((each) => h("p.problem", sentence(each))));
  if (store.status) {
    redraw(suggestions, classNames(), (names) => names.map((value) => h("option", { value })));
  }
  showPage();
}

function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  keepToken(location.hash);
  history.replaceState(null, "", "#/live");
}

window.onhashchange = () => {
  closeDialogs();
  takeToken();
  update();
};
window.onbeforeunload = (event) => {
  if (workUnderWay()) event.preventDefault();
};
takeToken();
watch(forever, update);
poll(forever, 2000, refresh);
acceptDrops(() => {
  if (shown.draw !== route().draw) return null; // it is locked, or still starting
  return shown.draw === classPage ? shown.name : "";
});
shortcuts(
  forever,
  Object.fromEntries(Object.keys(TABS).map((tab) => [tab[0], () => (location.hash = `#/${tab}`)])),
);
