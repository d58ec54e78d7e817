import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { agree, button, expect, rows, test } from './support/fixtures.js';
import { expectToHold } from './support/layout.js';
import { Waltide, run, until } from './support/processes.js';

/** @import { ChildProcess } from 'node:child_process' */

const ID = 'billing.<b>invoices</b>.europe-west.0f8fad5b-d9cb-469f-a165-70867728950e-0';

/** A producer whose transaction stays open until it is told to commit. */
class Producer {
  /** @type {ChildProcess | undefined} */
  #child;

  /** @param {Waltide} node @param {string} id */
  async start(node, id) {
    const settings = ['-X', `transactional.id=${id}`, '-X', 'transaction.timeout.ms=600000'];
    this.#child = spawn('kcat', ['-P', '-b', node.brokers, '-t', 'carts', '-p', '0', ...settings], {
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // kcat reads its input in blocks.
    this.#child.stdin?.write(`${id}\n`.repeat(2000));
    await until('its transaction has a record', async () =>
      /"first_offset":\d/.test((await node.get('/v1/transactions')).body),
    );
    return this;
  }

  /** Whether it could. */
  async commit() {
    const child = /** @type {ChildProcess} */ (this.#child);
    child.stdin?.end();
    if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
    return child.exitCode === 0;
  }

  async stop() {
    this.#child?.kill('SIGKILL');
  }
}

/** @param {Waltide} node */
const committed = (node) => run('kcat', ['-C', '-b', node.brokers, '-t', 'carts', '-p', '0', '-e', '-q']);

test('an open transaction is listed, and aborting it lets consumers go on', async ({ page, own }) => {
  const node = own(new Waltide());
  await node.start(['serve']);
  await node.createTopic('carts', 2);
  await page.goto(node.url);
  await page.getByRole('link', { name: 'Transactions' }).click();
  await expect(page.getByText('No transaction is open')).toBeVisible();

  const producer = await own(new Producer()).start(node, ID);
  await node.produce('carts', 'after', ['-p', '0']);
  const cells = rows(page, 'transactions').getByRole('cell');
  await expect(cells).toHaveText([ID, 'ongoing', 'carts', '1', /\d s/, '10 min', 'Abort']);
  await expectToHold(page, 'the open transactions');
  expect(await committed(node)).toBe('');

  await button(page, `Abort ${ID}`).click();
  await expect(page.getByRole('dialog')).toContainText('1 partition is discarded');
  await agree(page, 'Abort');
  await expect(page.getByText('No transaction is open')).toBeVisible();
  expect(await committed(node)).toBe('after');
  expect(await producer.commit()).toBe(false);
  await page.getByRole('link', { name: 'Audit' }).click();
  await expect(page.getByRole('main')).toContainText(ID);
});

test('a later transaction is not aborted in place of the one shown, and a hanging one is', async ({ page, own }) => {
  const node = own(new Waltide());
  await node.start(['serve']);
  await node.createTopic('carts', 1);
  const first = await own(new Producer()).start(node, 'billing');
  await page.goto(`${node.url}/#/transactions`);
  await button(page, 'Abort billing').click();
  expect(await first.commit()).toBe(true);
  await until('it has ended', async () => (await node.get('/v1/transactions')).body.includes('[],"partial":false'));
  const second = await own(new Producer()).start(node, 'billing');
  await button(page.getByRole('dialog'), 'Abort').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('has begun another');
  await page.keyboard.press('Escape');

  await second.stop();
  await node.kill();
  const logs = path.join(node.folder, 'waltide-data', 'logs');
  for (const name of fs.readdirSync(logs).filter((each) => each.startsWith('__transaction_state')))
    fs.rmSync(path.join(logs, name), { recursive: true });
  await node.start();
  await expect(rows(page, 'transactions')).toContainText([/producer \d+.*hanging.*at least/]);
  await expect(page.getByText('holds read_committed consumers back')).toBeVisible();
  await page.getByRole('button', { name: /^Abort producer/ }).click();
  await agree(page, 'Abort');
  await expect(page.getByText('No transaction is open')).toBeVisible();
  expect((await committed(node)).split('\n')).toHaveLength(2000);
});
