// Turns the places that dagre gives into boxes and smooth curves. `along` is the direction of the flow.

const PORT_GAP = 9;
const ARROW_GAP = 2;

/** `boxes` has `{x, y, width, height, lines}` by node, and `routes` has `{curve, label, isToHub}` by edge. */
export function geometryOf(placed, nodes, edges) {
  const turn = (first, second) => (placed.isSideways ? [first, second] : [second, first]);
  const turned = ({ x, y, width = 0, height = 0 }, group) => {
    const [[along, across], [length, breadth]] = [turn(x + group.x, y + group.y), turn(width, height)];
    return { along, across, length, breadth, group };
  };
  const boxOf = ({ along, across, length, breadth }) => {
    const [[x, y], [width, height]] = [turn(along - length / 2, across - breadth / 2), turn(length, breadth)];
    return { x, y, width, height };
  };
  const spots = placed.nodes.map((node) => turned(node, node.group));
  // The nodes of a layer get one length, so that edges bend only in the gaps between layers.
  for (const spot of spots) {
    const layers = (spot.group.layers ??= new Map());
    layers.set(spot.along, Math.max(layers.get(spot.along) ?? 0, spot.length));
  }
  for (const spot of spots) spot.length = spot.group.layers.get(spot.along);
  const ways = placed.edges.map((edge) => wayOf(edge, spots, turned));
  spreadPorts(ways.filter(({ from, to }) => from !== to));
  const inReadingOrder = [...nodes.keys()]
    .sort((a, b) => spots[a].along - spots[b].along || spots[a].across - spots[b].across);
  return {
    whole: { x: 0, y: 0, width: placed.width, height: placed.height },
    boxes: new Map(inReadingOrder.map((at) => [nodes[at], { ...boxOf(spots[at]), lines: placed.nodes[at].lines }])),
    routes: new Map(ways.map((way, at) => [edges[at], {
      curve: (way.from === way.to ? loopOf : curveOf)(way, turn),
      label: way.label && boxOf(way.label),
      isToHub: placed.edges[at].isToHub,
    }])),
  };
}

/** An edge goes straight through its label and past each layer of nodes. */
function wayOf(edge, spots, turned) {
  const [from, to] = [spots[edge.from], spots[edge.to]];
  const label = edge.width && turned(edge, from.group);
  const passes = edge.points.slice(1, -1).map((point) => turned(point, from.group)).flatMap((point) => {
    const length = from.group.layers.get(point.along) ?? (point.along === label?.along && label.length);
    return length ? [{ ...point, length }] : [];
  });
  return { from, to, label, passes, sign: Math.sign(to.along - from.along) };
}

/** Edges meet a node side by side, in the order of where they lead. */
function spreadPorts(ways) {
  const ports = ways.flatMap((way) => {
    way.start = { spot: way.from, side: way.sign, towards: (way.passes[0] ?? way.to).across };
    way.end = { spot: way.to, side: -way.sign, towards: (way.passes.at(-1) ?? way.from).across };
    return [way.start, way.end];
  });
  for (const [spot, ofSpot] of Map.groupBy(ports, (port) => port.spot)) {
    for (const onSide of Map.groupBy(ofSpot, (port) => port.side).values()) {
      const gap = Math.min(PORT_GAP, (spot.breadth - 6) / onSide.length);
      onSide.sort((a, b) => a.towards - b.towards).forEach((port, index) => {
        port.along = spot.along + (port.side * spot.length) / 2;
        port.across = spot.across + (index - (onSide.length - 1) / 2) * gap;
      });
    }
  }
}

function curveOf({ start, end, passes, sign }, turn) {
  const through = ({ along, across, length }) => [-sign, sign].map((side) => [along + (side * length) / 2, across]);
  // The last piece is straight, so that the arrowhead points the way that the line comes.
  const arrival = [8, ARROW_GAP].map((gap) => [end.along - sign * gap, end.across]);
  const stops = [[start.along, start.across], ...passes.flatMap(through), ...arrival];
  const bends = stops.slice(1).map(([along, across], index) => {
    const middle = (stops[index][0] + along) / 2;
    return `C${turn(middle, stops[index][1])} ${turn(middle, across)} ${turn(along, across)}`;
  });
  return `M${turn(...stops[0])}${bends.join("")}`;
}

/** From a node round its label, and back. */
function loopOf({ from, label }, turn) {
  const [first, last] = [-1, 1].map((side) => from.along + side * (label.length / 2 + 7));
  const rim = from.across + from.breadth / 2;
  const stops = [[first, rim], [first, label.across], [last, label.across], [last, rim + ARROW_GAP]];
  return `M${stops.map((stop) => turn(...stop)).join("L")}`;
}
