// The canvas that holds a drawing. Its view is the address's, or else the one that suits what is of interest.

import { currentAddress, link } from "../address.js";
import { h } from "../dom.js";
import { Camera } from "./camera.js";
import { arrowheads } from "./drawing.js";

export const FEW_NODES = 12;
const SAVE_AFTER_MS = 150;
const COMFORTABLE_SCALE = 0.8;
const LEGIBLE_SCALE = 0.45;
const RECOGNISABLE_SCALE = 0.15;
const HELP = "Drawing of the graph. Tab goes through its nodes, the arrows pan, plus and minus zoom, and 0 fits.";

export function viewport() {
  const camera = new Camera(moved);
  // What is drawn, and what the camera was last aimed by.
  let [canvas, scene, aimedBy, unsaved] = [null, null, {}, null];

  function moved() {
    clearTimeout(unsaved?.timer);
    unsaved = { hash: location.hash, timer: setTimeout(save, SAVE_AFTER_MS) };
  }

  /** Moving about makes no entries in the history, or Back would have to go through all of them. */
  function save() {
    clearTimeout(unsaved?.timer);
    if (unsaved?.hash === location.hash) {
      const { x, y, scale } = camera.view;
      setView((aimedBy.text = [Math.round(x), Math.round(y), Number(scale.toPrecision(3))].join("_")));
    }
    unsaved = null;
  }

  function setView(view) {
    const { parts, query } = currentAddress();
    history.replaceState(history.state, "", link(parts, { ...query, view }));
  }

  function fit() {
    [unsaved, aimedBy.text] = [null, undefined];
    setView(scene?.geometry && (scene.interest || isSliver()) ? "fit" : "");
    aim();
  }

  function aim() {
    if (!scene?.geometry || !canvas?.isConnected) return;
    const { geometry, node, subject } = scene;
    const text = currentAddress().query.view ?? "";
    const now = { canvas, geometry, text, node, subject, size: `${canvas.clientWidth} ${canvas.clientHeight}` };
    if (unsaved?.hash === location.hash || Object.keys(now).every((name) => now[name] === aimedBy[name])) return;
    const [x, y, scale] = text.split("_").map(Number);
    const isGiven = Number.isFinite(x + y) && scale > 0;
    const view = isGiven ? { x, y, scale } : text === "fit" ? camera.fitting(geometry.whole) : suitableView();
    camera.show(view, geometry.whole, geometry === aimedBy.geometry && canvas === aimedBy.canvas);
    // The panel that opens for a node may have taken the room where it was.
    if (isGiven && node && aimedBy.size && node !== aimedBy.node && text === aimedBy.text) reveal(node);
    aimedBy = now;
  }

  function reveal(node) {
    if (scene.geometry.boxes.has(node)) camera.reveal(scene.geometry.boxes.get(node));
  }

  /** Whether the whole drawing, fitted, is too small even for an overview. */
  const isSliver = () => camera.fitting(scene.geometry.whole).scale < RECOGNISABLE_SCALE;

  function suitableView() {
    const { geometry, interest, node } = scene;
    const all = camera.fitting(geometry.whole);
    const boxes = [...(interest ?? [])].map((one) => geometry.boxes.get(one)).filter(Boolean);
    if (!boxes.length && isSliver()) {
      const top = camera.fitting({ ...geometry.whole, height: 1 });
      return camera.filled({ x: 0, y: 0, scale: Math.max(top.scale, LEGIBLE_SCALE) }, geometry.whole);
    }
    if (all.scale >= COMFORTABLE_SCALE || !boxes.length) return all;
    const near = boxes.length === geometry.boxes.size ? all : camera.fitting(around(boxes));
    const box = near.scale < LEGIBLE_SCALE && geometry.boxes.size > FEW_NODES && geometry.boxes.get(node);
    return camera.filled(box ? { ...camera.fitting(box), scale: COMFORTABLE_SCALE } : near, geometry.whole);
  }

  function attach(element) {
    camera.attach((canvas = element));
    new ResizeObserver(aim).observe(element);
    element.addEventListener("focusin", ({ target }) => {
      const node = [...(scene.geometry?.boxes.keys() ?? [])].find(({ key }) => key === target.dataset.node);
      if (node && target.matches(":focus-visible")) reveal(node);
    });
  }

  /** The scene has the `geometry`, the nodes of `interest`, the chosen `node`, and a `subject` that names them. */
  function view(shown, drawing, onclick) {
    scene = shown;
    queueMicrotask(aim);
    const onkeydown = (event) => void (event.key === "0" && !event.ctrlKey && !event.metaKey && fit());
    return h("div.graph-canvas", { ref: attach, tabindex: 0, role: "group", "aria-label": HELP, onkeydown, onclick },
      h("svg", null, arrowheads(), h("g.stage", null, drawing)));
  }

  return { view, fit, save, zoom: (factor) => camera.zoom(factor) };
}

function around(boxes) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}
