import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, status } from '../lib/feed.js';
import { UNKNOWN, count, plural, sum } from '../lib/format.js';
import { fullName, workersOf } from '../lib/health.js';
import { groupLink, topicLink, workerLink } from '../lib/links.js';
import { badge, empty, figure, heading, link, loaded, panel, total } from '../ui/parts.js';
import { Table, figures } from '../ui/table.js';

/**
 * @import { Group, GroupDetail, Route } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 * @import { Column } from '../ui/table.js'
 */

/** @param {string} state */
function stateBadge(state) {
  if (state.endsWith('Rebalance')) return badge('busy', 'rebalancing');
  return badge(state === 'Stable' ? 'good' : 'idle', state.toLowerCase());
}

/**
 * A link to the source or sink whose group it is, if any's.
 * @param {string} group
 */
function owner(group) {
  const found = status.data && workersOf(status.data).find(({ worker }) => `waltide.${fullName(worker)}` === group);
  return found && link(workerLink(found.kind, found.worker), `${found.kind} ${found.worker.name}`);
}

/** @param {Route} route @returns {Page} */
export function groupsPage({ signal }) {
  /** @type {Feed<{ groups: Group[] }>} */
  const feed = new Feed(() => get('groups'), 2000, signal);
  /** @type {Table<Group>} */
  const table = new Table('groups', (group) => group.name, { sortedBy: 'Group', main: true });
  const view = () => [
    heading('Consumer groups', { beside: feed.data && h('span.muted', plural(feed.data.groups.length, 'group')) }),
    loaded(feed, ({ groups }) =>
      h(
        'div.panel',
        groups.length === 0
          ? empty(
              'group',
              'No consumer groups yet',
              'Each sink is one, and so is any Kafka consumer that has a `group.id`.',
            )
          : table.view(groups, [
              {
                title: 'Group',
                order: (group) => group.name,
                cell: (group) => link(groupLink(group.name), group.name),
              },
              { title: 'State', order: (group) => group.state, cell: (group) => stateBadge(group.state) },
              { title: 'Used by', cell: (group) => owner(group.name) },
              figures('Members', (group) => group.members),
              figures('Topics', (group) => group.topics),
              {
                title: 'Lag',
                class: 'number',
                order: (group) => group.lag,
                cell: (group) => total(group.lag, group.partial),
              },
            ]),
      ),
    ),
  ];
  return { title: 'Consumer groups', view };
}

/** @param {GroupDetail} group */
function lagFigure({ lag, partial, partitions }) {
  const offline = partitions.filter((each) => each.end_offset === null).length;
  const unstarted = partitions.filter((each) => each.committed === null && each.lag);
  let note = lag === null ? 'it has no commit to count from' : 'records past its commits';
  if (offline > 0) note = `no leader answers for ${plural(offline, 'partition')}`;
  else if (partial) note = 'a topic that it reads has no commit yet';
  else if (unstarted.length > 0) {
    const records = count(sum(unstarted.map((each) => each.lag)));
    note = `${records} of them in ${plural(unstarted.length, 'partition')} without a commit`;
  }
  return figure('Lag', total(lag, partial), note, offline > 0 ? 'warn' : undefined);
}

/** @param {GroupDetail} group @returns {Column<GroupDetail['members'][number]>} */
function memberLagColumn({ partial, partitions }) {
  /** @param {string} id */
  const lagsOf = (id) => partitions.filter((each) => each.member === id).map((each) => each.lag);
  return {
    title: 'Lag',
    class: 'number',
    order: ({ id }) => sum(lagsOf(id)),
    cell: ({ id }) => total(sum(lagsOf(id)), partial && lagsOf(id).includes(null)),
  };
}

/** @param {Route} route @returns {Page} */
export function groupPage({ args: [name = ''], signal }) {
  /** @type {Feed<GroupDetail>} */
  const feed = new Feed(() => get('groups/describe', { name }), 2000, signal);
  /** @type {Table<GroupDetail['members'][number]>} */
  const members = new Table('members', (member) => member.id);
  /** @type {Table<GroupDetail['partitions'][number]>} */
  const partitions = new Table('partitions', (each) => `${each.topic} ${each.partition}`, { sortedBy: 'Lag' });

  /** @param {GroupDetail} group */
  const bodyView = (group) => [
    h(
      'div.figures',
      lagFigure(group),
      figure('Members', count(group.members.length), group.assignor && `assigned by ${group.assignor}`),
      figure(
        'Partitions',
        count(group.partitions.length),
        `of ${plural(new Set(group.partitions.map((each) => each.topic)).size, 'topic')}`,
      ),
      figure('Coordinator', group.coordinator === null ? UNKNOWN : `Broker ${group.coordinator}`),
    ),
    panel(
      'Members',
      group.members.length === 0
        ? h('p.blank', 'Nobody is reading. The group keeps its offsets.')
        : members.view(group.members, [
            { title: 'Member', cell: (member) => h('code', member.id) },
            { title: 'Client', cell: (member) => member.client_id },
            { title: 'Host', cell: (member) => member.host },
            figures('Partitions', (member) => member.partitions),
            memberLagColumn(group),
          ]),
    ),
    panel(
      'Partitions',
      partitions.view(group.partitions, [
        { title: 'Topic', order: (each) => each.topic, cell: (each) => link(topicLink(each.topic), each.topic) },
        { title: 'Partition', class: 'number', cell: (each) => each.partition },
        { title: 'Member', cell: (each) => each.member && h('code', each.member) },
        {
          ...figures('Committed', (/** @type {GroupDetail['partitions'][number]} */ each) => each.committed),
          cell: ({ topic, partition, committed }) =>
            committed === null
              ? UNKNOWN
              : link(
                  topicLink(topic, { partition: `${partition}`, seek: 'offset', at: `${committed}` }),
                  count(committed),
                ),
        },
        figures('End', (each) => each.end_offset),
        figures('Lag', (each) => each.lag),
      ]),
    ),
  ];
  const view = () => [
    heading(name, {
      trail: ['#/groups', 'Consumer groups'],
      beside: feed.data && stateBadge(feed.data.state),
      below: owner(name) && [['Used by ', owner(name)]],
    }),
    loaded(feed, bodyView),
  ];
  return { title: name, view };
}
