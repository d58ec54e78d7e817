import { h, valueOf } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { remember } from '../lib/links.js';
import { icon } from './icons.js';
import { button, empty } from './parts.js';

/** @import { Child } from '../lib/dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => string | number | null | undefined} [order] Sorts it, numbers largest first.
 * @property {string} [class]
 */

const PAGE_SIZE = 50;
/** A shorter list needs no filter. */
const FEW = 8;
const COLLATOR = new Intl.Collator('en', { numeric: true });

/**
 * A list that can be filtered, sorted and paged, so that it draws a screenful however long it is. It keeps those three
 * in the page's address, so they survive Back and a reload.
 * @template Row
 */
export class Table {
  #noun;
  #key;
  #prefix;
  #usualOrder;
  #filter;
  #page;
  #sortedBy;
  #reversed;

  /**
   * @param {string} noun What the rows are, in the plural. No two tables of a page have the same.
   * @param {(row: Row) => string} key Tells rows apart, and is what the filter searches.
   * @param {{ sortedBy?: string, main?: boolean }} [options] The main table's settings have plain names in the address.
   */
  constructor(noun, key, { sortedBy = '', main = false } = {}) {
    this.#noun = noun;
    this.#key = key;
    this.#prefix = main ? '' : `${noun.replaceAll(' ', '-')}.`;
    this.#usualOrder = sortedBy;
    const query = new URLSearchParams(location.hash.split('?')[1]);
    /** @param {string} name */
    const setting = (name) => query.get(this.#prefix + name) ?? '';
    this.#filter = setting('filter');
    this.#page = (parseInt(setting('page')) || 1) - 1;
    this.#sortedBy = setting('sort').replace(/^-/, '') || sortedBy;
    this.#reversed = setting('sort').startsWith('-');
  }

  /** @param {Row[]} all @param {Column<Row>[]} columns @param {Child} [tools] */
  view(all, columns, tools) {
    const words = this.#filter.toLowerCase().split(' ');
    const rows = all.filter((row) => words.every((word) => this.#key(row).toLowerCase().includes(word)));
    this.#sort(rows, columns);
    this.#stayWithin(rows.length);
    const { skip, limit } = this.wanted;
    return this.pageView(rows.slice(skip, skip + limit), { matching: rows.length, total: all.length }, columns, tools);
  }

  /** What to ask for, where the node does the filtering and the paging. */
  get wanted() {
    return { filter: this.#filter, skip: this.#page * PAGE_SIZE, limit: PAGE_SIZE };
  }

  /**
   * Turns back if there are too few rows for this page.
   * @param {number} matching
   */
  #stayWithin(matching) {
    this.#page = Math.max(Math.min(this.#page, Math.ceil(matching / PAGE_SIZE) - 1), 0);
  }

  /**
   * Draws the rows that were `wanted`.
   * @param {Row[]} rows @param {{ matching: number, total: number }} counts
   * @param {Column<Row>[]} columns @param {Child} [tools]
   */
  pageView(rows, { matching, total }, columns, tools) {
    this.#stayWithin(matching);
    const first = this.wanted.skip;
    const filters = total > FEW || this.#filter !== '';
    return [
      (filters || tools) && h('div.toolbar', filters && this.#filterField(), tools),
      matching === 0
        ? empty('search', `No ${this.#noun}${this.#filter ? ` match “${this.#filter}”` : ''}`)
        : h(
            'div.scroll.rows',
            { style: { '--columns': `${columns.length}` } },
            h(
              'table',
              { 'aria-label': this.#noun },
              h(
                'thead',
                h(
                  'tr',
                  columns.map((column) => this.#header(column)),
                ),
              ),
              h(
                'tbody',
                rows.map((row) =>
                  h(
                    'tr',
                    { key: this.#key(row) },
                    columns.map((column) =>
                      h('td', { class: column.class, 'data-title': column.title }, column.cell(row)),
                    ),
                  ),
                ),
              ),
            ),
          ),
      matching > PAGE_SIZE &&
        h(
          'footer',
          h('span', `${count(first + 1)}–${count(Math.min(first + PAGE_SIZE, matching))} of ${count(matching)}`),
          button('Previous', () => this.#turnTo(this.#page - 1), { disabled: first === 0 }),
          button('Next', () => this.#turnTo(this.#page + 1), { disabled: first + PAGE_SIZE >= matching }),
        ),
    ];
  }

  /** @param {number} page */
  #turnTo(page) {
    this.#page = page;
    const order = `${this.#reversed ? '-' : ''}${this.#sortedBy}`;
    remember({
      [`${this.#prefix}filter`]: this.#filter,
      [`${this.#prefix}sort`]: order === this.#usualOrder ? '' : order,
      [`${this.#prefix}page`]: page > 0 ? `${page + 1}` : '',
    });
  }

  /** @param {Row[]} rows @param {Column<Row>[]} columns */
  #sort(rows, columns) {
    const order = columns.find((column) => column.title === this.#sortedBy)?.order;
    if (!order) return;
    rows.sort((one, other) => {
      const [left, right] = [order(one) ?? -1, order(other) ?? -1];
      const sign =
        typeof left === 'number' && typeof right === 'number' ? right - left : COLLATOR.compare(`${left}`, `${right}`);
      return this.#reversed ? -sign : sign;
    });
  }

  #filterField() {
    /** @param {Event} event */
    const oninput = (event) => {
      this.#filter = valueOf(event);
      this.#turnTo(0);
    };
    const label = `Filter ${this.#noun}`;
    return h(
      'label.search',
      icon('search'),
      h('input', { type: 'search', placeholder: label, 'aria-label': label, value: this.#filter, oninput }),
    );
  }

  /** @param {Column<Row>} column */
  #header(column) {
    const active = column.title === this.#sortedBy;
    const ascending = this.#reversed === (column.class === 'number');
    const onclick = () => {
      this.#reversed = active && !this.#reversed;
      this.#sortedBy = column.title;
      this.#turnTo(0);
    };
    return h(
      'th',
      { scope: 'col', class: column.class, 'aria-sort': active ? (ascending ? 'ascending' : 'descending') : null },
      column.order ? h('button', { type: 'button', onclick }, column.title) : column.title,
    );
  }
}

/**
 * A sortable column of figures.
 * @template Row
 * @param {string} title @param {(row: Row) => number | null | undefined} order
 * @returns {Column<Row>}
 */
export const figures = (title, order, format = count) => ({
  title,
  order,
  class: 'number',
  cell: (row) => format(order(row)),
});
