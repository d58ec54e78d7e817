import { ApiError, post } from './api.js';
import { redraw } from './dom.js';

/** @import { RecordPage } from './types.js' */

const PAGE_SIZE = 50;
/** Beyond either, pages are let go at the far end. */
const MAX_RECORDS = 500;
const MAX_BYTES = 32 << 20;
const TAIL_MS = 700;

/** A window of neighbouring records in a topic, which can grow at either end or follow the topic's end. */
export class Reader {
  /**
   * Oldest first, with nothing between one and the next.
   * @type {RecordPage[]}
   */
  pages = [];
  /** @type {ApiError | undefined} */
  error;
  busy = false;
  /** Whether the tail has had to jump ahead to keep up. */
  jumped = false;
  /**
   * The end that was last read at.
   * @type {'older' | 'newer'}
   */
  side = 'newer';
  #live = false;
  #ended = false;
  /** Whether the read that is under way follows the topic's end. */
  #tailing = false;
  /**
   * What was asked for during that read, and is done after it.
   * @type {'older' | 'newer' | undefined}
   */
  #queued;
  #timer = 0;
  #request;
  #place;

  /** @param {object} request The topic, partition and filter. @param {object} place Where to start. */
  constructor(request, place) {
    this.#request = { ...request, limit: PAGE_SIZE };
    this.#place = place;
    this.extend('newer');
  }

  get records() {
    return this.pages.flatMap((page) => page.records);
  }

  get hasOlder() {
    return this.pages[0]?.has_older ?? false;
  }

  get hasNewer() {
    return this.pages.at(-1)?.has_newer ?? false;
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
    clearTimeout(this.#timer);
    if (on) this.extend('newer');
  }

  end() {
    this.#ended = true;
    this.live = false;
  }

  /**
   * Reads the next page at one end, or the first page.
   * @param {'older' | 'newer'} side
   */
  async extend(side) {
    if (this.busy && this.#tailing) this.#queued = side;
    if (this.busy || this.#ended) return;
    this.busy = true;
    this.#queued = undefined;
    this.side = side;
    const edge = this.pages.at(side === 'older' ? 0 : -1);
    this.#tailing = this.#live && edge !== undefined && side === 'newer';
    try {
      const page = await this.#read(edge ? { cursor: edge[side], backward: side === 'older' } : this.#place);
      const behind = this.#tailing && page.has_newer && page.records.length === PAGE_SIZE;
      const latest = behind ? await this.#read({ from: 'end' }) : undefined;
      // What was on its way when the tail was stopped would move the list under the reader's hand.
      if (!this.#tailing || this.#live) this.#take(page, side, latest);
      this.error = undefined;
    } catch (thrown) {
      this.error = ApiError.of(thrown);
      if (this.error.status === 400) this.#live = false;
    }
    this.busy = false;
    redraw();
    if (this.#queued) this.extend(this.#queued);
    else this.#schedule();
  }

  #schedule() {
    clearTimeout(this.#timer);
    if (this.#live)
      this.#timer = setTimeout(() => (document.hidden ? this.#schedule() : this.extend('newer')), TAIL_MS);
  }

  /** @param {object} place @returns {Promise<RecordPage>} */
  #read(place) {
    return post('topics/read', { ...this.#request, ...place });
  }

  /** @param {RecordPage} page @param {'older' | 'newer'} side @param {RecordPage} [latest] Replaces all. */
  #take(page, side, latest) {
    const edge = this.pages.at(side === 'older' ? 0 : -1);
    if (latest) {
      this.pages = [latest];
      this.jumped = true;
    } else if (edge && page.records.length === 0) {
      edge[side] = page[side];
      edge[`has_${side}`] = page[`has_${side}`];
      edge.scanned += page.scanned;
      edge.undecided += page.undecided;
      edge.undecided_reason ??= page.undecided_reason;
      edge.removed += page.removed;
    } else {
      this.pages.splice(side === 'older' ? 0 : this.pages.length, 0, page);
    }
    const bytes = () => this.records.reduce((sum, { value }) => sum + (value?.text ?? value?.base64 ?? '').length, 0);
    while (this.pages.length > 1 && (this.records.length > MAX_RECORDS || bytes() > MAX_BYTES)) {
      this.pages.splice(side === 'older' ? -1 : 0, 1);
      // The page that is now last may have been the topic's end when it was read.
      const last = this.pages.at(-1);
      if (last && side === 'older') last.has_newer = true;
    }
  }
}
