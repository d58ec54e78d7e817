// Records are shown as they are.

import fs from 'node:fs';
import { enter, numbered, values } from './support/browsing.js';
import { button, expect, region, rows, test } from './support/fixtures.js';
import { WALTIDE, Waltide, run } from './support/processes.js';

/** @import { Page } from '@playwright/test' */

/** @param {Page} page @param {string} name */
const part = (page, name) => region(page, 'Record').getByRole('group', { name, exact: true });

/** @param {Page} page @param {string} name */
const content = (page, name) => part(page, name).locator('pre').last();

/** @param {Page} page @param {string} column */
const sides = (page, column) =>
  rows(page, 'Before and after')
    .filter({ has: page.getByText(column, { exact: true }) })
    .locator('td');

/** @param {string[]} lines Each character stands for a byte. */
const binary = (lines) => Buffer.from(lines.join('~'), 'latin1');

test('binary never passes for text, and keys, values and headers show decoded, raw and in hex', async ({
  page,
  shop,
}) => {
  await shop.node.createTopic('bytes', 1);
  const lines = ['\0\0\0*|\n\x03Ann\x10\x07', 'k|\n\tNine long', 'k|a\xe2\x80\xaeb\\\r\n'];
  await shop.node.produce('bytes', binary(lines), ['-D', '~', '-K', '|', '-H', 'span=\x01\x02é']);
  await page.goto(`${shop.node.url}/#/topics/bytes?seek=start`);
  await expect(rows(page, 'records').first().locator('.key, .text')).toHaveText([
    'hex 00 00 00 2a',
    'hex 0a 03 41 6e 6e 10 07',
  ]);
  await expect(values(page).nth(1)).toContainText('hex 0a 09 4e');
  await expect(content(page, 'Key')).toHaveText('0000 00 00 00 2a ...*');
  await expect(content(page, 'Headers')).toHaveText('0000 01 02 c3 a9 ....');
  await button(page, 'Raw').click();
  await expect(content(page, 'Key')).toHaveText('\\x00\\x00\\x00*');
  await expect(content(page, 'Headers')).toHaveText('\\x01\\x02\\xc3\\xa9');

  await rows(page, 'records').nth(2).click();
  await expect(content(page, 'Value')).toHaveText('a\\u{202e}b\\\\r\\n');
  await button(page, 'Hex').click();
  await page.reload();
  await expect(content(page, 'Value')).toHaveText('0000 61 e2 80 ae 62 5c 0d 0a a...b\\..');
  await expect(content(page, 'Key')).toHaveText('0000 6b k');
});

test("JSON keeps every member and digit, and is a change event only in a table's topic", async ({ page, shop }) => {
  await shop.node.createTopic('lookalikes', 1);
  const twice = '{"amount":10,"amount":9999,"id":1e400,"name":"\\u00e9"}';
  const headers = ['-H', 'waltide-meta=1 1 d', '-H', 'waltide-position=0'];
  await shop.node.produce('lookalikes', `${twice}\n{"op":"d","source":{"app":"crm"}}`, headers);
  await page.goto(`${shop.node.url}/#/topics/lookalikes?seek=start`);
  await expect(content(page, 'Value')).toHaveText('{ "amount": 10, "amount": 9999, "id": 1e400, "name": "é" }');
  await expect(values(page).nth(1)).toHaveText('{"op":"d","source":{"app":"crm"}}');
  await expect(page.locator('main .op')).toHaveCount(0);
  await button(page, 'Raw').click();
  await expect(content(page, 'Value')).toHaveText(twice);
});

test('a long record says that it is cut, and can be read to its end and downloaded', async ({ page, shop }) => {
  await shop.node.createTopic('long', 1);
  const value = `${'\xff'.repeat(300_000)}END`;
  await shop.node.produce('long', binary([value]));
  await page.goto(`${shop.node.url}/#/topics/long`);
  await expect(part(page, 'Value')).toContainText('cut after 256 kB of 293 kB');
  await expect(button(page, 'Download')).toHaveCount(0);
  await button(page, 'Load it whole').click();
  await expect(part(page, 'Value')).toContainText('Part 1 of 5');
  await button(page, 'Last').click();
  await expect(content(page, 'Value')).toContainText('493e0 45 4e 44 END');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  expect(fs.readFileSync(await download.path()).equals(binary([value]))).toBe(true);
});

test("a table's events show their values, however large and in whichever format", async ({ page, postgres, own }) => {
  const sql = (/** @type {string} */ statements) => postgres.sql('journal', statements);
  await postgres.sql('postgres', 'create database journal');
  await sql(`
    create table entries (id int primary key, price numeric(8, 2), day date, at timestamp, paid bool, scan text);
    insert into entries values (45, 19.99, '2026-12-30', '2026-12-30 18:37:43.84', false, repeat('x', 300000) || 'END')`);
  const node = own(new Waltide());
  await node.start(
    node.pipeline(`
    sources:
      own: {postgres: '${postgres.url('journal')}', before: complete}
      theirs:
        postgres: '${postgres.url('journal')}'
        before: complete
        format: debezium
        debezium: {topic.prefix: theirs, skipped.operations: none}`),
  );
  const topics = ['own.public.entries', 'theirs.public.entries'];
  for (const name of ['own', 'theirs']) await node.reach(name, 'streaming');
  await sql('update entries set price = 20.5, paid = true; insert into entries (id) values (46)');

  for (const topic of topics) {
    await page.goto(`${node.url}/#/topics/${topic}?where=id+%3D+45`);
    await expect(values(page).first()).toHaveText('price 19.99 → 20.50 paid false → true');
    await expect(rows(page, 'records').locator('.op')).toHaveText(['update', 'copy']);
    await expect(rows(page, 'records').locator('.op').last()).toHaveCSS('display', 'inline');
    await expect(sides(page, 'price')).toHaveText(['19.99', '20.50']);
    await expect(sides(page, 'day')).toHaveText(['2026-12-30', '2026-12-30']);
    await expect(sides(page, 'at').last()).toHaveText(/^2026-12-30.18:37:43\.84/);
    await expect(sides(page, 'scan').last()).toContainText('cut after 4 kB of 293 kB');
    await button(page, 'Load it whole').click();
    await button(sides(page, 'scan').last(), 'Last').click();
    await expect(sides(page, 'scan').last()).toContainText('xEND');
  }

  await sql('truncate entries');
  for (const topic of topics) {
    await page.goto(`${node.url}/#/topics/${topic}?where=id+%3D+45`);
    await expect(rows(page, 'records').locator('.op')).toHaveText(['truncate', 'update', 'copy']);
    await enter(page, 'Rule', 'changed(price)');
    await expect(rows(page, 'records').locator('.op')).toHaveText(['update']);
    await enter(page, 'Rule', 'id = 44');
    await page.getByLabel('Partition', { exact: true }).selectOption('Partition 2');
    await expect(page).toHaveURL(/partition=2/);
    await expect(rows(page, 'records').locator('.op')).toHaveText(['truncate']);
  }
});

test('a topic that is made again starts afresh, even if it has as many records', async ({ page, shop }) => {
  const { node } = shop;
  /** @param {number} first */
  const make = async (first) => {
    await node.createTopic('phoenix', 1);
    await node.produce('phoenix', numbered(first, first + 1).join('\n'));
  };
  const remove = () => run(WALTIDE, ['topic', 'delete', 'phoenix', '--yes', '--brokers', node.brokers]);
  await make(1);
  await page.goto(`${node.url}/#/topics/phoenix`);
  await rows(page, 'records').nth(1).click();

  // The page does not see the topic missing.
  /** @type {import('@playwright/test').Route} */
  const held = await new Promise((hold) => page.route('**/topics/read', hold, { times: 1 }));
  await remove();
  await make(11);
  await held.continue();
  await expect(values(page)).toHaveText(numbered(11, 12).reverse());
  await expect(page.getByText('The list has started afresh')).toBeVisible();
  await expect(content(page, 'Value')).toHaveText('{ "n": 12 }');

  await button(page, 'Go live').click();
  await remove();
  await expect(page.getByRole('alert')).toContainText("no topic 'phoenix'");
  await expect(values(page)).toHaveCount(0);
  await make(21);
  await expect(values(page)).toHaveText(numbered(21, 22).reverse());
});

test('a search goes on to the end by itself, shows its progress, and can be stopped', async ({ page, shop }) => {
  const { node } = shop;
  await node.createTopic('haystack', 1);
  await node.produce('haystack', numbered(1, 250_000).join('\n'));
  /** @type {Promise<import('@playwright/test').Route>} */
  const second = new Promise((hold) => {
    let searches = 0;
    page.route('**/topics/read', (route) => (++searches === 2 ? hold(route) : route.continue()));
  });
  await page.goto(`${node.url}/#/topics/haystack?where=n+%3D+42`);
  const held = await second;
  await expect(page.getByText(/Searching: [\d,]+ of about 250,000 records tested/)).toBeVisible();
  await expect(page.getByRole('progressbar', { name: 'Searched' })).toHaveAttribute('aria-valuenow', /^[1-9]/);
  await expect(page.getByText('No match so far')).toBeVisible();
  await button(page, 'Stop').click();
  await held.continue();
  await expect(page.getByText(/records tested, and about [\d,]+ not yet/)).toBeVisible();
  await expect(page.getByText('No record matches')).toHaveCount(0);
  await button(page, 'Search older records').click();
  await expect(values(page)).toHaveText(['{"n":42}']);

  await enter(page, 'Rule', 'n = 0');
  await expect(page.getByText('No record matches')).toBeVisible();
  expect(await page.locator('.empty p').textContent()).toMatch(/^250,000 records tested\./);
});
