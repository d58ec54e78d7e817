// What the tests of the record browser share.

import { rows } from './fixtures.js';

/** @import { Page } from '@playwright/test' */

/** @param {number} first @param {number} last */
export const numbered = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => `{"n":${first + at}}`);

/** @param {Page} page */
export const values = (page) => rows(page, 'records').locator('.text');

/** @param {Page} page @param {string} label @param {string} text */
export async function enter(page, label, text) {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press('Enter');
}
