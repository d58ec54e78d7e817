import { get } from '../lib/api.js';
import { h, redraw, valueOf } from '../lib/dom.js';
import { status } from '../lib/feed.js';
import { workersOf } from '../lib/health.js';
import { groupLink, topicLink, workerLink } from '../lib/links.js';
import { openDialog } from './dialog.js';
import { icon, sinkIcon } from './icons.js';

/**
 * @import { Group, Topic } from '../lib/types.js'
 * @import { Icon } from './icons.js'
 * @typedef {{ name: string, kind: string, icon: Icon, href: string }} Place
 */

const MAX_SHOWN = 10;

/** @returns {Place[]} */
const workerPlaces = () =>
  (status.data ? workersOf(status.data) : []).map(({ kind, worker }) => ({
    name: worker.name,
    kind: `${kind} in ${worker.pipeline}`,
    icon: 'target' in worker ? sinkIcon(worker) : 'database',
    href: workerLink(kind, worker),
  }));

/**
 * Jumps to anything by its name.
 * @param {Place[]} pages
 */
export function openPalette(pages) {
  /** @type {Place[]} */
  let topics = [];
  /** @type {Place[]} */
  let groups = [];
  let text = '';
  let chosen = 0;
  let incomplete = false;
  const missed = () => (incomplete = true);
  get('topics')
    .then((/** @type {{ topics: Topic[] }} */ answer) => {
      topics = answer.topics
        .toSorted((one, other) => Number(one.internal) - Number(other.internal))
        .map(({ name }) => ({ name, kind: 'topic', icon: 'topic', href: topicLink(name) }));
    }, missed)
    .finally(redraw);
  get('groups')
    .then((/** @type {{ groups: Group[] }} */ answer) => {
      groups = answer.groups.map(({ name }) => ({ name, kind: 'group', icon: 'group', href: groupLink(name) }));
    }, missed)
    .finally(redraw);

  openDialog(
    'Search',
    (close) => {
      const words = text.toLowerCase().split(' ');
      const found = [...workerPlaces(), ...pages, ...topics, ...groups]
        .filter((place) => words.every((word) => place.name.toLowerCase().includes(word)))
        .slice(0, MAX_SHOWN);
      /** @param {Place | undefined} place */
      const go = (place) => {
        if (!place) return;
        close();
        location.hash = place.href;
      };
      /** @param {KeyboardEvent} event */
      const onkeydown = (event) => {
        if (event.key === 'Enter') go(found[chosen]);
        else if (event.key === 'ArrowDown') chosen = Math.max(Math.min(chosen + 1, found.length - 1), 0);
        else if (event.key === 'ArrowUp') chosen = Math.max(chosen - 1, 0);
        else return;
        event.preventDefault();
      };
      return [
        h(
          'label',
          icon('search'),
          h('input', {
            role: 'combobox',
            placeholder: 'Go to a source, sink, topic or group',
            'aria-label': 'Go to',
            'aria-expanded': true,
            'aria-controls': 'places',
            'aria-activedescendant': `place-${chosen}`,
            oninput: (event) => ([text, chosen] = [valueOf(event), 0]),
            onkeydown,
          }),
        ),
        h(
          'ul',
          { id: 'places', role: 'listbox', 'aria-label': 'Places' },
          found.map((place, at) =>
            h(
              'li',
              { id: `place-${at}`, role: 'option', 'aria-selected': at === chosen, onclick: () => go(place) },
              icon(place.icon),
              h('span', place.name),
              h('small', place.kind),
            ),
          ),
        ),
        found.length === 0 && h('p', 'Nothing goes by that name.'),
        incomplete && h('p', 'Some topics or groups could not be listed.'),
      ];
    },
    'palette',
  );
}
