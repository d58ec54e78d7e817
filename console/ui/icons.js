import { h } from '../lib/dom.js';

/** @import { Sink } from '../lib/types.js' */

const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5';

const PATHS = {
  good: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  busy: `${RING}M8 4.75V8l2.2 1.4`,
  idle: `${RING}M6.5 6v4M9.5 6v4`,
  warn: 'M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01',
  bad: `${RING}M6 6l4 4M10 6l-4 4`,
  database: 'M2.75 4c0-3 10.5-3 10.5 0s-10.5 3-10.5 0v8c0 3 10.5 3 10.5 0V4M2.75 8c0 3 10.5 3 10.5 0',
  keyed: 'M5.25 7.75a3 3 0 1 0 0 6a3 3 0 1 0 0-6M7.4 8.6 13.5 2.5M11.5 4.5l2 2M9.5 6.5 11 8',
  hook: 'M14 2 7 9M14 2 9.5 14 7 9 2 6.5z',
  slack: 'M2.25 3h11.5v8H7l-3 2.75V11H2.25z',
  email: 'M1.75 3.5h12.5v9H1.75zM2 4l6 4.75L14 4',
  topic: 'M2.5 4h11M2.5 8h11M2.5 12h7',
  topics: 'M8 2 14 5 8 8 2 5zM2 8l6 3 6-3M2 11l6 3 6-3',
  group:
    'M6 2.75a2.25 2.25 0 1 0 0 4.5a2.25 2.25 0 1 0 0-4.5M1.75 13.25c0-5 8.5-5 8.5 0M10.5 3c2.4.6 2.4 3.4 0 4M12 9.75c1.5.6 2.25 1.8 2.25 3.5',
  transaction: 'M5 2.5H2.5v11H5M11 2.5h2.5v11H11M5.5 8.2l1.8 1.8 3.2-3.8',
  cluster: 'M2.25 2.5h11.5v4.5H2.25zM2.25 9h11.5v4.5H2.25zM4.75 4.75v.01M4.75 11.25v.01',
  pipeline: 'M1.75 6h3.5v4h-3.5zM10.75 2h3.5v4h-3.5zM10.75 10h3.5v4h-3.5zM5.25 8H8M10.75 4H8v8h2.75',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9M10.3 10.3 14 14',
  theme: `${RING}M8 1.75v12.5M8 5h5.4M8 8h6.2M8 11h5.4`,
  keyboard: 'M1.75 4h12.5v8H1.75zM4.5 6.5v.01M6.8 6.5v.01M9.2 6.5v.01M11.5 6.5v.01M5 9.5h6',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M4.5 3v10l8-5z',
  leave: 'M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8H6',
  audit: 'M3.25 1.75h9.5v12.5h-9.5zM5.75 5h4.5M5.75 8h4.5M5.75 11h2.5',
  replay: 'M2.5 2.5V6H6M2.9 6A5.5 5.5 0 1 1 2.7 9.5',
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': true }, h('path', { d: PATHS[name] }));

/**
 * The icon of the sink's kind, or else of its family.
 * @param {Sink} sink
 * @returns {Icon}
 */
export const sinkIcon = (sink) =>
  /** @type {Icon} */ ([sink.target, sink.target_family].find((name) => name && name in PATHS) ?? 'pipeline');
