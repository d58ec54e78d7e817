import { ApiError, get } from './api.js';
import { redraw } from './dom.js';
import { remember } from './links.js';

/** @import { KafkaRecord } from './types.js' */

/** @param {KafkaRecord} record */
export const placeOf = (record) => `${record.partition}:${record.offset}`;

/** The record that the user has picked in a topic. The page's address names it. */
export class Selection {
  /** Its partition and offset, as in 0:100. Empty if none is picked. */
  place = '';
  /**
   * Undefined while the one that an address names is on its way.
   * @type {KafkaRecord | undefined}
   */
  record;
  /** @type {ApiError | undefined} */
  error;
  loading = false;
  #topic;
  #round = 0;

  /** @param {string} topic @param {string} place */
  constructor(topic, place) {
    this.#topic = topic;
    this.place = place;
    if (place) this.loadWhole();
  }

  /** @param {KafkaRecord} [record] */
  pick(record) {
    const place = record ? placeOf(record) : '';
    if (record && this.record && place === this.place) return;
    ++this.#round;
    [this.place, this.record, this.error, this.loading] = [place, record, undefined, false];
    remember({ record: place });
  }

  /** A list has only the start of a long record. */
  async loadWhole() {
    const round = ++this.#round;
    [this.error, this.loading] = [undefined, true];
    const outcome = await get('topics/record', { name: this.#topic, offset: this.place }).then(
      (/** @type {KafkaRecord} */ record) => ({ record, place: placeOf(record) }),
      (thrown) => ({ error: ApiError.of(thrown) }),
    );
    if (round === this.#round) Object.assign(this, outcome, { loading: false });
    redraw();
  }
}
