// An action does just what was shown.

import { agree, button, expect, figure, region, rows, state, test } from './support/fixtures.js';
import { Service, WALTIDE, Waltide, run, until } from './support/processes.js';

/** @import { Page } from '@playwright/test' */

test.use({ timezoneId: 'Asia/Tokyo' });

const node = new Waltide();
const service = new Service();
/** @type {(statements: string) => Promise<string>} */
let sql;
/** @type {(deadLetter: string) => string[]} */
let pipeline;

const DEAD_LETTER = ', dead_letter: {after: 1ms}';

test.beforeAll(async ({ postgres }) => {
  await service.start();
  await postgres.sql('postgres', 'create database ledger');
  sql = (statements) => postgres.sql('ledger', statements);
  await sql(`
    create table orders (id int primary key, note text);
    create table refunds (id int primary key, note text);
    create table invoices (id int primary key, note text);
    insert into invoices select generate_series(1000, 1499), 'copied';`);
  pipeline = (deadLetter) =>
    node.pipeline(`
    sources:
      ledger: {postgres: '${postgres.url('ledger')}'}
    sinks:
      notify: {from: [ledger.public.orders, ledger.public.refunds], webhook: '${service.url}'${deadLetter}}
      mailer: {from: ledger.public.invoices, webhook: '${service.url}', max_backoff: 200ms}`);
  await node.start(pipeline(DEAD_LETTER));
  for (const name of ['ledger', 'notify', 'mailer']) await node.reach(name, 'streaming');
});

test.afterAll(() => Promise.all([node.stop(), service.stop()]));

/** @param {Page} page @param {string} sink */
const visit = (page, sink) => page.goto(`${node.url}/#/sinks/store/${sink}`);

/** @param {string} text */
const copiesOf = (text) => service.accepted.filter((body) => body.includes(text)).length;

/** @param {number} total */
const awaitLetters = (total) =>
  until(`${total} letters wait`, async () => {
    const { dead_letters: letters, lag_events: lag } = await node.status('notify');
    return letters === total && lag === 0;
  });

/** Leaves just the letters of these statements. @param {string} statements @param {number} total */
async function setAside(statements, total) {
  await node.command('dead', 'drop', 'notify');
  Object.assign(service, { status: 422, reply: 'Zoë: 注文がありません' });
  await sql(statements);
  await awaitLetters(total);
}

/**
 * Records a gap as a source does. One with a known `id` takes the place of the earlier one.
 * @param {string} id @param {string} reason
 */
function writeGap(id, reason) {
  const [from, to] = [Date.parse('2025-03-01T12:00:00Z'), Date.parse('2025-03-01T12:05:00Z')];
  const note = { tables: [['public', 'invoices']], from_ms: from, to_ms: to, reason };
  return node.produce('_waltide.control', JSON.stringify({ format: 1, note }), ['-k', `gap/ledger/${id}`]);
}

test('only the gaps that were shown are accepted, and a paused sink stays paused', async ({ page }) => {
  await writeGap('a', 'the first cause');
  await node.command('pause', 'mailer');
  await visit(page, 'mailer');
  const alert = page.getByRole('main').getByRole('alert').filter({ hasText: 'has missed' });
  await expect(alert).toContainText('from 2025-03-01 21:00:00 to 2025-03-01 21:05:00 (the first cause)');
  await expect(alert).toContainText('press Accept gap');

  const dialog = page.getByRole('dialog');
  await button(page, 'Accept gap').click();
  await expect(dialog).toContainText('The sink stays paused');
  await writeGap('a', 'the first cause, grown');
  await button(dialog, 'Accept the gap').click();
  await expect(dialog.getByRole('alert')).toContainText('Nothing was accepted');
  await expect(dialog.getByRole('listitem')).toHaveText([/the first cause, grown/]);

  await writeGap('b', 'the second cause');
  await agree(page, 'Accept the gap');
  await expect(page.getByRole('log')).toContainText('Accepted 1 gap of mailer. It still has 1 open gap');
  await expect(alert).toContainText('the second cause');
  await expect(alert).not.toContainText('the first cause');

  const command = await alert.locator('code').innerText();
  const pasted = await run('sh', ['-c', `waltide() { "$0" "$@"; }; ${command}`, WALTIDE]);
  expect(pasted).toMatch(/Accepted 1 gap .* It stays paused\.\n.*the second cause/);
  await expect(alert).toHaveCount(0);
  await expect(state(page)).toHaveText('paused');
  await node.command('resume', 'mailer');
});

test('the filter searches every letter, and dropping takes just those that it counted', async ({ page }) => {
  await setAside('insert into orders select generate_series(1, 252)', 252);
  await sql('insert into refunds select generate_series(901, 908)');
  await awaitLetters(260);
  await visit(page, 'notify');
  const panel = region(page, 'Dead letters');
  const letters = rows(page, 'dead letters');
  await panel.getByRole('searchbox').fill('insert orders');
  await expect(panel).toContainText('1–50 of 252');
  const first = await letters.first().getByRole('button').first().innerText();
  await button(panel, 'Next').click();
  await expect(letters.first()).not.toContainText(first);
  await panel.getByRole('searchbox').fill('id=903');
  await expect(letters).toHaveText([/public\.refunds.*id=903/]);
  await letters.getByRole('button').first().click();
  await expect(page.getByRole('dialog')).toContainText('Zoë: 注文がありません');
  await page.keyboard.press('Escape');

  await panel.getByRole('searchbox').fill('refunds');
  await button(panel, 'Drop 8 matching').click();
  const dialog = page.getByRole('dialog');
  await expect(dialog).toContainText('8 of 260 dead letters');
  await node.command('dead', 'drop', 'notify', '--filter', 'id=908');
  await button(dialog, 'Drop 8 dead letters').click();
  await expect(dialog.getByRole('alert')).toContainText('Nothing was done');
  await expect(dialog).toContainText('7 of 259 dead letters');
  await sql('insert into refunds values (909)');
  await awaitLetters(260);
  await agree(page, 'Drop 7 dead letters');
  await expect(letters).toHaveText([/id=909/]);
  await expect(figure(page, 'Dead letters')).toHaveText('253');
});

test('one row is one letter, in reach on a phone and by keyboard', async ({ page }) => {
  const since = new Date().toISOString();
  await setAside("insert into orders values (500, 'listed twice')", 1);
  await node.command('replay', 'notify', '--since', since);
  await awaitLetters(2);
  service.status = 200;
  await page.setViewportSize({ width: 390, height: 800 });
  await visit(page, 'notify');
  const letters = rows(page, 'dead letters');
  await expect(letters).toHaveCount(2);
  for (const name of ['Retry', 'Drop']) {
    const box = await letters.first().getByRole('button', { name }).boundingBox();
    expect(box && box.x >= 0 && box.x + box.width <= 390).toBe(true);
  }
  await letters.first().getByRole('button', { name: 'Retry' }).press('Enter');
  await expect(letters).toHaveCount(1);
  await expect(letters.getByRole('button', { name: 'Retry' })).toBeFocused();
  await awaitLetters(1);
  expect(copiesOf('listed twice')).toBe(1);

  await letters.getByRole('button', { name: 'Drop' }).press('Enter');
  await agree(page, 'Drop');
  await expect(page.getByRole('heading', { name: 'Dead letters' })).toBeFocused();
});

test('a request that has been sent cannot be cancelled, and a lost answer is no failure', async ({ page }) => {
  let release = () => {};
  const held = new Promise((resolve) => (release = () => resolve(undefined)));
  await page.route('**/v1/pause', async (route) => {
    await held;
    await route.fetch();
    await route.abort();
  });
  await visit(page, 'mailer');
  await button(page, 'Pause').click();
  const dialog = page.getByRole('dialog');
  await button(dialog, 'Pause').click();
  await expect(button(dialog, 'Cancel')).toBeDisabled();
  await button(dialog, 'Cancel').click({ force: true });
  for (const key of ['Escape', 'Escape', 'Escape']) await page.keyboard.press(key);
  await page.mouse.click(2, 2);
  await expect(button(dialog, 'Working…')).toBeVisible();
  release();
  await expect(dialog.getByRole('alert')).toContainText('may or may not have been done');
  await page.unroute('**/v1/pause');
  await agree(page, 'Pause');
  await expect(page.getByRole('log')).toContainText('mailer had been paused already');
  await node.command('resume', 'mailer');
});

test('what a pause holds up says so, and a replay leaves out the copied rows', async ({ page }) => {
  await setAside("insert into orders values (600, 'held up')", 1);
  service.status = 200;
  await sql("insert into invoices values (1, 'replayed')");
  await until('it is delivered', () => copiesOf('replayed') === 1);
  await until('its answer has counted', async () => (await node.status('mailer')).lag_events === 0);
  for (const name of ['mailer', 'notify', 'ledger']) await node.command('pause', name);
  const [dialog, log] = [page.getByRole('dialog'), page.getByRole('log')];

  await visit(page, 'mailer');
  await button(page, 'Replay').click();
  await page.getByLabel('Since', { exact: true }).fill('2025-03-01 9:00');
  await button(page, 'Count events').click();
  await expect(dialog).toContainText('1 event since 2025-03-01 09:00:00');
  await expect(dialog).toContainText('Sink mailer is paused');
  await agree(page, 'Replay 1 event');
  await expect(log).toContainText('Queued a replay of 1 event. Sink mailer is paused, so this waits');
  await expect(figure(page, 'Waiting')).toHaveText('1');
  const words = ['replay', 'mailer', '--since', '2025-03-01 9:00', '--dry-run', '--server', node.url];
  expect(await run('env', ['TZ=Asia/Tokyo', WALTIDE, ...words])).toContain('from 2025-03-01T00:00:00Z');

  await visit(page, 'notify');
  await rows(page, 'dead letters').getByRole('button', { name: 'Retry' }).click();
  await expect(log).toContainText('Queued 1 dead letter. Sink notify is paused');

  await page.goto(`${node.url}/#/sources/store/ledger`);
  await button(page, 'Resync').click();
  await expect(dialog.getByRole('listitem')).toHaveText(['public.invoices', 'public.orders', 'public.refunds']);
  await agree(page, 'Resync');
  await expect(log).toContainText('Queued a new copy of 3 tables. Source ledger is paused');

  expect([copiesOf('replayed'), copiesOf('held up')]).toEqual([1, 0]);
  for (const name of ['mailer', 'notify', 'ledger']) await node.command('resume', name);
  await until('they are delivered', () => copiesOf('replayed') === 2 && copiesOf('held up') === 1);
});

test('a resync is refused if a table has come since its dialog opened', async ({ page }) => {
  await page.goto(`${node.url}/#/sources/store/ledger`);
  await button(page, 'Resync').click();
  const dialog = page.getByRole('dialog');
  await expect(dialog.getByRole('listitem')).toHaveCount(3);
  await sql('create table latecomer (id int primary key); insert into latecomer values (1)');
  await until('it is captured', async () => (await node.get('/v1/tables?name=ledger')).body.includes('latecomer'));
  await button(dialog, 'Resync').click();
  await expect(dialog.getByRole('alert')).toContainText(/Nothing was done.*public\.latecomer/);
  await expect(dialog.getByRole('listitem')).toHaveCount(4);
});

test('letters stay in view once the sink has no dead_letter', async ({ page }) => {
  await setAside('insert into orders values (700), (701)', 2);
  pipeline('');
  await node.command('reload');
  await visit(page, 'notify');
  const panel = region(page, 'Dead letters');
  await expect(rows(page, 'dead letters')).toHaveCount(2);
  await expect(panel).toContainText('cannot be retried');
  await expect(panel.getByRole('button', { name: 'Retry' })).toHaveCount(0);
  await button(panel, 'Drop all').click();
  await agree(page, 'Drop 2 dead letters');
  await expect(figure(page, 'Dead letters')).toHaveText(/^(0|Off)$/);
});
