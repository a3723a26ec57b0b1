// A layered layout: turn cycles round, give each node a layer, order the layers, then straighten the edges.
// It knows two axes, `along` the flow and `across` it, so it serves both directions of drawing.

const LAYER_GAP = 40;
const BOX_GAP = 14;
const GROUP_GAP = 40;
const SWEEPS = 12;
const average = (numbers) => numbers.reduce((sum, one) => sum + one, 0) / numbers.length;

/**
 * A box is `{length, breadth}`, and gets the `along` and `across` of its middle. An edge is `{from, to, label}` of
 * three boxes, and gets `route`: the boxes that it passes, in the direction of the flow, and `isBackward`.
 */
export function layOut(boxes, edges) {
  const size = { length: 0, breadth: -GROUP_GAP };
  for (const group of connectedGroups(boxes, edges)) {
    const layers = layersOf(group.boxes, group.edges);
    order(layers);
    const { length, breadth } = place(layers, size.breadth + GROUP_GAP);
    size.length = Math.max(size.length, length);
    size.breadth += breadth + GROUP_GAP;
  }
  return size;
}

function connectedGroups(boxes, edges) {
  const leaders = new Map(boxes.map((box) => [box, box]));
  const leaderOf = (box) => {
    while (leaders.get(box) !== box) box = leaders.get(box);
    return box;
  };
  for (const { from, to } of edges) leaders.set(leaderOf(to), leaderOf(from));
  const edgesByLeader = Map.groupBy(edges, (edge) => leaderOf(edge.from));
  return [...Map.groupBy(boxes, leaderOf)]
    .map(([leader, own]) => ({ boxes: own, edges: edgesByLeader.get(leader) ?? [] }));
}

/** Boxes take the even layers and labels the odd ones, which also keeps two edges between one pair apart. */
function layersOf(boxes, edges) {
  const leaving = Map.groupBy(edges, (edge) => edge.from);
  const [seen, onPath, finished] = [new Set(), new Set(), []];
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    onPath.add(box);
    Object.assign(box, { layer: 0, before: [], after: [] });
    for (const edge of leaving.get(box) ?? []) {
      edge.isBackward = onPath.has(edge.to);
      visit(edge.to);
    }
    onPath.delete(box);
    finished.push(box);
  };
  const targets = new Set(edges.map((edge) => edge.to));
  [boxes[0], ...boxes.filter((box) => !targets.has(box)), ...boxes].forEach(visit);

  const ends = (edge) => (edge.isBackward ? [edge.to, edge.from] : [edge.from, edge.to]);
  const flowing = Map.groupBy(edges.filter((edge) => edge.from !== edge.to).map(ends), ([first]) => first);
  for (const box of finished.toReversed()) {
    for (const [, next] of flowing.get(box) ?? []) next.layer = Math.max(next.layer, box.layer + 2);
  }

  const layers = [];
  const add = (box) => (layers[box.layer] ??= []).push(box);
  seen.forEach(add);
  for (const edge of edges) {
    const [first, last] = ends(edge);
    const count = Math.max(last.layer - first.layer - 1, 1);
    const between = Array.from({ length: count }, (_, index) => {
      const box = index === Math.floor((count - 1) / 4) * 2 ? edge.label : { length: 0, breadth: 4 };
      return Object.assign(box, { layer: first.layer + index + 1, before: [], after: [] });
    });
    between.forEach(add);
    edge.route = first === last ? [first, ...between] : [first, ...between, last];
    edge.route.slice(1).forEach((box, index) => {
      box.before.push(edge.route[index]);
      edge.route[index].after.push(box);
    });
  }
  return layers;
}

function* sweeps(layers) {
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers) yield [layer, sweep % 2 ? "after" : "before"];
  }
}

/** Fewer crossings: each box moves towards the middle of its neighbours. */
function order(layers) {
  const number = (layer) => layer.forEach((box, index) => (box.place = (index + 0.5) / layer.length));
  layers.forEach(number);
  for (const [layer, side] of sweeps(layers)) {
    for (const box of layer) box.pull = box[side].length ? average(box[side].map(({ place }) => place)) : box.place;
    number(layer.sort((a, b) => a.pull - b.pull));
  }
}

function place(layers, offset) {
  let length = -LAYER_GAP;
  for (const layer of layers) {
    const thickness = Math.max(...layer.map((box) => box.length));
    for (const box of layer) Object.assign(box, { along: length + LAYER_GAP + thickness / 2, thickness });
    length += LAYER_GAP + thickness;
    pack(layer, () => 0);
  }
  const towards = (box, neighbours) =>
    neighbours.length ? average(neighbours.map(({ across }) => across)) : box.across;
  for (const [layer, side] of sweeps(layers)) pack(layer, (box) => towards(box, box[side]));
  // An edge bends once if its label lines up with the end that has fewer edges.
  const quieterEnd = ({ before, after }) => (after[0]?.before.length <= before[0].after.length ? after : before);
  for (const layer of layers.filter((_, index) => index % 2)) pack(layer, (box) => towards(box, quieterEnd(box)));
  const all = layers.flat();
  const least = Math.min(...all.map((box) => box.across - box.breadth / 2));
  const most = Math.max(...all.map((box) => box.across + box.breadth / 2));
  for (const box of all) box.across += offset - least;
  return { length, breadth: most - least };
}

/** Each box as near to where it wants to be as the order allows. Boxes that would overlap move as one block. */
function pack(layer, wanted) {
  const blocks = [];
  let used = 0;
  for (const box of layer) {
    const packed = used + box.breadth / 2;
    used += box.breadth + BOX_GAP;
    let block = { members: [[box, packed]], sum: wanted(box) - packed };
    const shift = ({ members, sum }) => sum / members.length;
    while (blocks.length && shift(blocks.at(-1)) > shift(block)) {
      const earlier = blocks.pop();
      block = { members: [...earlier.members, ...block.members], sum: earlier.sum + block.sum };
    }
    blocks.push(block);
  }
  for (const { members, sum } of blocks) {
    for (const [box, packed] of members) box.across = packed + sum / members.length;
  }
}
