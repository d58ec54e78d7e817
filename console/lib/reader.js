import { ApiError, post } from './api.js';
import { redraw } from './dom.js';

/**
 * @import { KafkaRecord, RecordPage } from './types.js'
 * @typedef {'older' | 'newer'} Side
 * @typedef {{ name: string, partition?: string, where: string }} Request
 */

const PAGE_SIZE = 50;
/** Beyond either, pages are let go at the far end. */
const MAX_RECORDS = 500;
const MAX_BYTES = 32 << 20;
const TAIL_MS = 700;
/** Between looks at a topic that is not followed, and between attempts after an error. */
const REST_MS = 3000;

/** A window of neighbouring records in a topic, which can grow at either end or follow the topic's end. */
export class Reader {
  /**
   * Oldest first, with nothing between one and the next.
   * @type {RecordPage[]}
   */
  pages = [];
  /** @type {ApiError | undefined} */
  error;
  /** Whether the tail has had to jump ahead to keep up. */
  jumped = false;
  /** Whether it has started again, because the topic is no longer the one that was read. */
  restarted = false;
  /**
   * The end at which more records are wanted, and how many. A search takes as many requests as it needs to find them.
   * @type {{ side: Side, count: number } | undefined}
   */
  #wanted;
  /** @type {string | undefined} */
  #witness;
  #live = false;
  #busy = false;
  #ended = false;
  #timer = 0;
  #request;
  #start;
  #onRestart;

  /**
   * @param {Request} request
   * @param {{ side: Side, place: () => Promise<object> }} start Where to start, and which way to read from there.
   * @param {() => void} onRestart
   */
  constructor(request, start, onRestart) {
    this.#request = request;
    this.#start = start;
    this.#onRestart = onRestart;
    this.extend(start.side);
  }

  get records() {
    return this.pages.flatMap((page) => page.records);
  }

  /** The end at which it is reading for records that were asked for, if it is. */
  get extending() {
    return this.error ? undefined : this.#wanted?.side;
  }

  /**
   * How many offsets lie beyond one end.
   * @param {Side} side
   */
  beyond(side) {
    return this.#edge(side)?.[`${side}_offsets`] ?? 0;
  }

  /** @param {'scanned' | 'undecided' | 'removed'} figure */
  total(figure) {
    return this.pages.reduce((sum, page) => sum + page[figure], 0);
  }

  get live() {
    return this.#live;
  }

  set live(on) {
    this.#live = on;
    if (on) this.read();
  }

  end() {
    this.#ended = true;
    clearTimeout(this.#timer);
  }

  /**
   * Reads at one end until it has another page of records, or the topic has no more.
   * @param {Side} side
   */
  extend(side) {
    this.#wanted = { side, count: PAGE_SIZE };
    this.read();
  }

  /** Ends a search where it has got to. */
  stop() {
    if (this.pages.length > 0) this.#wanted = undefined;
  }

  /** Makes the request that is due, and goes on by itself from there. */
  async read() {
    if (this.#busy || this.#ended) return;
    this.#busy = true;
    clearTimeout(this.#timer);
    try {
      if (this.#wanted) await this.#readWanted(this.#wanted);
      else if (this.#live) await this.#readTail();
      else await this.#countNewer();
      this.error = undefined;
    } catch (thrown) {
      this.error = ApiError.of(thrown);
      // A request that was good is refused once its topic has been deleted.
      if (this.error.status === 400 && this.pages.length > 0) this.#restart();
    }
    this.#busy = false;
    redraw();
    if (!this.error && (this.#wanted || (this.#live && this.beyond('newer') > 0))) this.read();
    else this.#schedule();
  }

  #schedule() {
    if (this.#ended) return;
    const due = () => (document.hidden ? this.#schedule() : this.read());
    this.#timer = setTimeout(due, this.#live && !this.error ? TAIL_MS : REST_MS);
  }

  #restart() {
    this.pages = [];
    this.#witness = undefined;
    this.jumped = false;
    this.restarted = true;
    this.#wanted = { side: this.#start.side, count: PAGE_SIZE };
    if (!this.#ended) this.#onRestart();
  }

  /** @param {Side} side */
  #edge(side) {
    return this.pages.at(side === 'older' ? 0 : -1);
  }

  /** @param {object} query @returns {Promise<RecordPage | undefined>} Nothing if it has had to start again. */
  async #ask(query) {
    /** @type {RecordPage} */
    const page = await post('topics/read', { ...this.#request, limit: PAGE_SIZE, witness: this.#witness, ...query });
    this.#witness = page.witness ?? undefined;
    if (page.replaced) this.#restart();
    return page.replaced ? undefined : page;
  }

  /** @param {{ side: Side, count: number }} wanted */
  async #readWanted(wanted) {
    const { side, count } = wanted;
    const edge = this.#edge(side);
    const place = edge ? { cursor: edge[side], backward: side === 'older' } : await this.#start.place();
    const page = await this.#ask({ ...place, limit: count });
    if (!page) return;
    this.#take(page, side);
    wanted.count -= page.records.length;
    // Without a rule, a page is short only because its records are large.
    const enough = this.#request.where ? wanted.count === 0 : page.records.length > 0;
    if (this.#wanted === wanted && (enough || !page[`has_${side}`])) this.#wanted = undefined;
  }

  async #readTail() {
    const page = await this.#ask({ cursor: this.#edge('newer')?.newer });
    const behind = page?.has_newer && page.records.length === PAGE_SIZE;
    const latest = behind ? await this.#ask({ from: 'end' }) : page;
    // What was on its way when the tail was stopped would move the list under the reader's hand.
    if (!latest || !this.#live) return;
    if (behind) [this.pages, this.jumped] = [[], true];
    this.#take(latest, 'newer');
  }

  async #countNewer() {
    const edge = this.#edge('newer');
    const page = await this.#ask({ cursor: edge?.newer, where: '', limit: 1 });
    if (edge && page) edge.newer_offsets = page.scanned + page.newer_offsets;
  }

  /** @param {RecordPage} page @param {Side} side */
  #take(page, side) {
    const edge = this.#edge(side);
    if (edge && page.records.length === 0) {
      edge[side] = page[side];
      edge[`${side}_offsets`] = page[`${side}_offsets`];
      edge.scanned += page.scanned;
      edge.undecided += page.undecided;
      edge.undecided_reason ??= page.undecided_reason;
      edge.removed += page.removed;
    } else {
      this.pages.splice(side === 'older' ? 0 : this.pages.length, 0, page);
    }
    /** @param {KafkaRecord} record */
    const sizeOf = ({ value, avro }) =>
      (value?.text ?? value?.base64 ?? '').length + (avro?.value?.json?.text ?? '').length;
    const bytes = () => this.records.reduce((sum, record) => sum + sizeOf(record), 0);
    while (this.pages.length > 1 && (this.records.length > MAX_RECORDS || bytes() > MAX_BYTES)) {
      const [dropped] = this.pages.splice(side === 'older' ? -1 : 0, 1);
      // The page that is now last may have been the topic's end when it was read.
      const last = this.#edge('newer');
      if (last && dropped && side === 'older') last.newer_offsets = dropped.scanned + dropped.newer_offsets;
    }
  }
}
