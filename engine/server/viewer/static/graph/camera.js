// Which part of a drawing is on screen, and the gestures and keys that change it.
// It moves the drawing itself, because a redraw for each move of the pointer would be too slow.

const MARGIN = 18;
const MAX_FITTED_SCALE = 1.1;
const MAX_SCALE = 3;
const DRAG_PIXELS = 5;
const KEY_PIXELS = 80;
export const ZOOM_STEP = 1.3;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

const clamped = (value, least, most) => Math.min(Math.max(value, least), most);

/** A view is `{x, y, scale}`: the point of the drawing that is in the middle, and how large it is drawn. */
export class Camera {
  view = null;
  #canvas;
  #whole;
  #onMove;
  #pointers = new Map();
  #isDragging = false;

  /** `onMove` hears of the changes that the reader makes. */
  constructor(onMove) {
    this.#onMove = onMove;
  }

  /** `canvas` holds an element of the class "stage", which is what moves. */
  attach(canvas) {
    this.#canvas = canvas;
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.addEventListener("dragstart", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(end, (event) => this.#pointers.delete(event.pointerId));
    }
  }

  fitting({ x, y, width, height }) {
    const { clientWidth, clientHeight } = this.#canvas;
    const scale = Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height, MAX_FITTED_SCALE);
    return { x: x + width / 2, y: y + height / 2, scale };
  }

  /** The nearest view that leaves no room empty on one side while it cuts the `whole` drawing on the other. */
  filled({ x, y, scale }, whole) {
    const within = (middle, pixels, size) => {
      const half = Math.min((pixels / 2 - MARGIN) / scale, size / 2);
      return clamped(middle, half, size - half);
    };
    const { clientWidth, clientHeight } = this.#canvas;
    return { x: within(x, clientWidth, whole.width), y: within(y, clientHeight, whole.height), scale };
  }

  /** Some of the `whole` drawing always stays in sight. */
  show({ x, y, scale }, whole = this.#whole, glides = false) {
    this.#whole = whole;
    scale = this.#possible(scale);
    [x, y] = [clamped(x, 0, whole.width), clamped(y, 0, whole.height)];
    this.view = { x, y, scale };
    const [left, top] = [this.#canvas.clientWidth / 2 - x * scale, this.#canvas.clientHeight / 2 - y * scale];
    const { style } = this.#canvas.querySelector(".stage");
    style.transitionDuration = glides ? "" : "0s";
    style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
  }

  /** Moves just far enough for the box to be in sight. */
  reveal({ x, y, width, height }) {
    const { scale } = this.view;
    const [across, down] = [this.#canvas.clientWidth, this.#canvas.clientHeight].map((size) => (size / 2 - 8) / scale);
    x = clamped(this.view.x, x + width - across, x + across);
    y = clamped(this.view.y, y + height - down, y + down);
    if (x !== this.view.x || y !== this.view.y) this.#move({ x, y, scale });
  }

  /** The point of the screen that is given, by default the middle, stays where it is. */
  zoom(factor, point) {
    if (!this.view) return;
    const { x, y, scale } = this.view;
    const frame = this.#canvas.getBoundingClientRect();
    const [right, down] = point ? [point.x - frame.x - frame.width / 2, point.y - frame.y - frame.height / 2] : [0, 0];
    const wanted = this.#possible(scale * factor);
    const shift = 1 / scale - 1 / wanted;
    this.#move({ x: x + right * shift, y: y + down * shift, scale: wanted });
  }

  #possible(scale) {
    return clamped(scale, this.fitting(this.#whole).scale / 2, MAX_SCALE);
  }

  #pan(right, down) {
    if (!this.view) return;
    const { x, y, scale } = this.view;
    this.#move({ x: x - right / scale, y: y - down / scale, scale });
  }

  #move(view) {
    this.show(view);
    this.#onMove();
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(-event.deltaX * pixels, 0);
    // A pinch on a touchpad comes as a wheel with the control key, in much smaller steps.
    else this.zoom(2 ** clamped((-event.deltaY * pixels) / (event.ctrlKey ? 70 : 300), -0.5, 0.5), event);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) this.#pan(...ARROWS[event.key].map((way) => way * KEY_PIXELS));
    else if (event.key in ZOOM_KEYS) this.zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
  }

  #press({ pointerId, isPrimary, button, x, y }) {
    if (isPrimary) [this.#pointers, this.#isDragging] = [new Map(), false];
    if (button === 0) this.#pointers.set(pointerId, { x, y });
  }

  #drag({ pointerId, buttons, x, y }) {
    const before = this.#pointers.get(pointerId);
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    if (!before || !buttons || (!this.#isDragging && distance(before, { x, y }) < DRAG_PIXELS)) return;
    // Capturing only now leaves a click to the node under the pointer, and keeps a drag from choosing it.
    this.#isDragging = true;
    this.#canvas.setPointerCapture(pointerId);
    this.#pointers.set(pointerId, { x, y });
    const [, other] = [...this.#pointers].find(([id]) => id !== pointerId) ?? [];
    if (other) this.zoom(distance(other, { x, y }) / (distance(other, before) || 1), other);
    else this.#pan(x - before.x, y - before.y);
  }
}
