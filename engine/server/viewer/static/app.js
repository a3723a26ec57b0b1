// The frame around every page, and which page an address shows.

import { currentAddress, link } from "./address.js";
import { post } from "./api.js";
import { h, mount, redraw } from "./dom.js";
import { Live } from "./live.js";
import { graphPage } from "./pages/graph.js";
import { inboxPage } from "./pages/inbox.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { startPage } from "./pages/start.js";
import { forgetFolds } from "./parts/fold.js";
import { icon } from "./parts/icons.js";
import { empty, whenLoaded } from "./parts/states.js";
import { loadUser, may, user } from "./user.js";

const SECTIONS = new Map(Object.entries({ runs: runsPage, inbox: inboxPage, graph: graphPage, start: startPage }));
const INBOX_PAUSE_MS = 2000;
const RELOAD_PAUSE_MS = 1000;

// A page is made from these, and has `title()` and `view()`, and perhaps `show(address)` and `stop()`.
const shared = {};
let current = null;
let signOutError = null;
let wantedCount = null;

function navigate() {
  const address = currentAddress();
  const [section = "runs", subject] = address.parts;
  const key = `${section}/${subject}`;
  if (key !== current?.key) {
    const open = section === "runs" && subject ? runPage : (SECTIONS.get(section) ?? lostPage);
    const isFirst = !current;
    current?.page.stop?.();
    forgetFolds();
    current = { key, section, page: open(shared, subject) };
    if (!isFirst) redraw().then(arrive);
  }
  current.page.show?.(address);
  redraw();
}

/** With `serve --reload`: once the server has taken new files, the project and the page are read again. */
function followReloads() {
  const shown = shared.project.data?.reloads;
  if (!shown) return;
  shared.changes ??= new Live("project/changes", () => RELOAD_PAUSE_MS);
  const count = shared.changes.data?.reloads?.count ?? shown.count;
  if (count === shown.count || count === wantedCount) return;
  wantedCount = count;
  shared.project.follow("project").then(() => {
    if (current.section !== "graph") return;
    current.key = null;
    navigate();
  });
}

function reloadFailure() {
  return shared.changes?.data?.reloads?.has_failed && h("p.offline", null, icon("warning"),
    "The changed files cannot be used, so the server keeps the last good ones. Its log says why.");
}

function arrive() {
  scrollTo(0, 0);
  if (document.activeElement === document.body) focusPage();
}

const focusPage = () => document.querySelector("main").focus({ preventScroll: true });

function lostPage() {
  const back = h("a.button", { href: link(["runs"]) }, "Go to the runs");
  return { title: () => "Not found", view: () => empty("search", "There is no such page", "", back) };
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.theme || preferred) === "dark" ? "light" : "dark";
  // Going back to the system's choice follows the system again.
  localStorage.theme = document.documentElement.dataset.theme = wanted === preferred ? "" : wanted;
}

async function signOut() {
  signOutError = null;
  // What was typed into a form is not for the next person.
  sessionStorage.clear();
  try {
    await post("sign-out");
    location.reload();
  } catch (error) {
    // Only the server can end a sign-in. A 401 means that it has ended already, and the page is reloading.
    if (error.status !== 401) signOutError = error;
  }
  redraw();
}

function signOutFailure() {
  const dismiss = () => ((signOutError = null), redraw());
  return h("p.offline", { role: "alert" }, icon("warning"), `You are still signed in. ${signOutError.message}`,
    h("button.button", { onclick: dismiss }, "Dismiss"));
}

function whoIsSignedIn() {
  const { name, role } = user() ?? {};
  return name && h("span.account", { title: `Signed in as ${name}, ${role}` }, h("bdi", null, name), h("small", null, role));
}

function topBar() {
  const waiting = shared.questions.data?.questions.length ?? 0;
  const tab = (section, label, extra) =>
    h("a", { href: link([section]), "aria-current": current.section === section ? "page" : null }, label, extra);
  const tool = (name, label, onclick) =>
    h("button.button.quiet", { onclick, title: label, "aria-label": label }, icon(name));
  return h("header.top", null,
    h("button.button.skip", { onclick: focusPage }, "Skip to the page"),
    h("a.brand", { href: link(["runs"]) },
      h("svg.logo", { viewBox: "0 0 26 26", "aria-hidden": true },
        h("rect", { width: 26, height: 26, rx: 7 }), h("path", { d: "M7 8h8M10 13h9M8 18h6" })),
      h("span", null, shared.project.data?.name ?? "Studiolo"),
      shared.project.data?.environment && h("small.environment", { title: "Environment" }, shared.project.data.environment)),
    h("nav.tabs", { "aria-label": "Sections" },
      tab("runs", "Runs"),
      tab("inbox", "Inbox", waiting > 0 && h("span.count", null, waiting)),
      tab("graph", "Graph")),
    h("div.buttons", null,
      may("admin") && h("a.button", { href: link(["start"]) }, icon("play"), "Start a run"),
      whoIsSignedIn(),
      tool("theme", "Switch between light and dark", switchTheme),
      tool("leave", "Sign out", signOut)));
}

function view() {
  const { project, questions } = shared;
  followReloads();
  const trouble = project.data && questions.error;
  const title = `${project.data ? `${current.page.title()} · ${project.data.name} · ` : ""}Studiolo`;
  if (document.title !== title) document.title = title;
  return [
    topBar(),
    h("main", { key: current.key, tabindex: -1 },
      whenLoaded(project, () => whenLoaded(shared.user, () => current.page.view()))),
    h("div", { role: "status" },
      signOutError ? signOutFailure() :
        trouble ? h("p.offline", null, icon("warning"), `${trouble.message} Trying again…`) : reloadFailure()),
  ];
}

document.documentElement.dataset.theme = localStorage.theme ?? "";
const root = document.getElementById("app");
if (JSON.rawJSON) {
  shared.user = loadUser();
  shared.project = new Live("project");
  shared.questions = new Live("questions", () => INBOX_PAUSE_MS);
  mount(root, view);
  addEventListener("hashchange", navigate);
  addEventListener("resize", redraw);
  navigate();
} else {
  const advice = "It would round long numbers. Update it, or use `studiolo logs`.";
  mount(root, () => empty("warning", "This browser is too old for the viewer", advice));
}
