// Line icons on a grid of 16.

import { h } from "../dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

export const ICONS = {
  success: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  error: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.6v3M8 11.4v.1",
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  waiting: `${RING}M8 4.8V8l2.2 1.4`,
  interrupted: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  operation: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.7 5L8 7.9 13.3 5M8 7.9v6",
  step: "M8 5.6a2.4 2.4 0 1 0 0 4.8a2.4 2.4 0 0 0 0-4.8z",
  script: "M5.3 4.5L1.8 8l3.5 3.5M10.7 4.5L14.2 8l-3.5 3.5",
  http: `${RING}M2 8h12M8 1.8c-3.3 3.4-3.3 9 0 12.4c3.3-3.4 3.3-9 0-12.4`,
  loop: "M2.5 7.5V7a3 3 0 0 1 3-3H13M11 2l2 2-2 2M13.5 8.5V9a3 3 0 0 1-3 3H3M5 14l-2-2 2-2",
  retry: "M13.3 9.4A5.5 5.5 0 1 1 12.4 4.7L13.5 6M13.5 2.5V6H10",
  fork: "M4.5 2v12M4.5 11c0-4 7-1.5 7-7.5M9.3 5.2l2.2-2.4 2.2 2.4",
  chat: "M3.5 2.5h9Q14 2.5 14 4v5.5q0 1.5-1.5 1.5H8l-3.2 2.8V11H3.5Q2 11 2 9.5V4q0-1.5 1.5-1.5z",
  model: "M8 1.8c.6 3.8 2.4 5.6 6.2 6.2c-3.8.6-5.6 2.4-6.2 6.2c-.6-3.8-2.4-5.6-6.2-6.2c3.8-.6 5.6-2.4 6.2-6.2z",
  tool: "M9 1.8L3 9.2h4.5L7 14.2l6-7.4H8.5z",
  play: "M4.5 2.8v10.4L13 8z",
  search: "M7 2.3a4.7 4.7 0 1 0 0 9.4a4.7 4.7 0 0 0 0-9.4zM10.5 10.5L14 14",
  chevron: "M6 4l4 4-4 4",
  next: "M3 8h10M9.5 4.5L13 8l-3.5 3.5",
  copy: "M6 6h7.5v7.5H6zM10 3.8V2.5H2.5V10h1.3",
  done: "M3.2 8.5l3.2 3.2 6.4-7.2",
  link: "M6.3 9.7l3.4-3.4M7.3 4.3l1-1a3.1 3.1 0 0 1 4.4 4.4l-1 1M8.7 11.7l-1 1a3.1 3.1 0 0 1-4.4-4.4l1-1",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.7h3l1-1.7H14",
  theme: "M13.5 9.6A5.8 5.8 0 0 1 6.4 2.5a5.8 5.8 0 1 0 7.1 7.1z",
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.3 5.3L14 8l-2.7 2.7",
  collapse: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3",
  expand: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3",
};

export function icon(name) {
  return h(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));
}
