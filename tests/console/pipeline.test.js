import { agree, button, expect, figure, region, rows, state, test } from './support/fixtures.js';
import { Service, Waltide, until } from './support/processes.js';

test('the diagram leads from the source through its topics to the sinks, live', async ({ page, shop }) => {
  await page.goto(shop.node.url);
  await expect(state(page)).toHaveText('Healthy');
  const band = region(page, 'Pipeline store');
  await expect(band.locator('.card .name b')).toHaveText([
    'shop',
    'shop.public.invoices',
    'shop.public.orders',
    'shop.public.products',
    'shop.public.refunds',
    'payment',
    'replica',
    'billing',
  ]);
  await expect(band.locator('.edge')).toHaveCount(4 + 4 + 1 + 1);
  const products = band.getByRole('link', { name: 'shop.public.products' });
  await expect(products).toContainText('2 records');
  await shop.sql("insert into products select n, 'Spoon', n from generate_series(101, 400) n");
  await expect(products).toContainText('302 records');
  await until('the rates show', async () => {
    await shop.sql('update products set stock = stock + 1 where id between 101 and 120');
    const flowing = await band.locator('.edge.flows').count();
    return flowing >= 2 && /^[1-9]/.test(await figure(page, 'Captured').innerText());
  });

  await band.getByRole('link', { name: 'replica' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('replica');
  await expect(rows(page, 'tables')).toHaveCount(4);
  await expect(region(page, 'Rate').getByRole('img')).toHaveAccessibleName(/at most (?!0\/s)\d/);
  await region(page, 'Rate').getByRole('img').press('ArrowLeft');
  await expect(region(page, 'Rate').locator('output')).toHaveText(/^\d\d:\d\d:\d\d \d/);
});

test('a paused sink shows its lag, there and in its group, and catches up when resumed', async ({ page, shop }) => {
  await page.goto(`${shop.node.url}/#/sinks/store/payment`);
  await button(page, 'Pause').click();
  await button(page, 'Cancel').click();
  expect((await shop.node.status('payment')).state).toBe('streaming');
  await shop.sql("insert into invoices select n, 'before the pause' from generate_series(11, 30) n");
  await expect(figure(page, 'Events')).toHaveText('20');
  await button(page, 'Pause').click();
  await agree(page, 'Pause');
  await expect(state(page)).toHaveText('paused');
  await shop.sql("insert into invoices values (1, 'paused'), (2, 'paused'), (3, 'paused')");
  await expect(figure(page, 'Waiting')).toHaveText('3');
  await expect(page.locator('.health')).toHaveText('1 paused');

  await page.getByRole('link', { name: 'Groups' }).click();
  const group = rows(page, 'groups').filter({ hasText: 'waltide.store.payment' });
  await expect(group.getByRole('cell').last()).toHaveText('3');
  await group.getByRole('link', { name: 'waltide.store.payment' }).click();
  await expect(figure(page, 'Lag')).toHaveText('3');
  await expect(rows(page, 'partitions')).toHaveCount(3);

  await page.getByRole('link', { name: 'sink payment' }).click();
  await expect(region(page, 'Lag in events').locator('output')).toHaveText('3');
  expect(shop.payment.accepted.filter((body) => body.includes('paused'))).toHaveLength(0);
  await button(page, 'Resume').click();
  await until('they are delivered', () => shop.payment.accepted.filter((body) => body.includes('paused')).length === 3);
  await page.getByRole('link', { name: 'Consumer group' }).click();
  await expect(rows(page, 'members')).toHaveCount(1);
  await expect(figure(page, 'Lag')).toHaveText('0');
});

test('a failing sink is named with its error and next attempt', async ({ page, shop }) => {
  shop.payment.status = 500;
  await shop.sql("insert into invoices values (4, 'failing')");
  await page.goto(shop.node.url);
  await expect(state(page)).toHaveText('1 needs attention');
  await page.getByRole('alert').filter({ hasText: 'answered 500' }).getByRole('link', { name: 'payment' }).click();
  await expect(state(page)).toHaveText('retrying');
  await expect(figure(page, 'Next attempt')).toHaveText(/^(In|Now)/);
  shop.payment.status = 200;
  await expect(state(page)).toHaveText('streaming');
  await expect(region(page, 'Recent errors')).toContainText('answered 500');
});

test('replay counts first, and then sends the events again', async ({ page, shop }) => {
  await shop.sql("insert into invoices values (5, 'replayed')");
  const copies = () => shop.payment.accepted.filter((body) => body.includes('replayed')).length;
  await until('it is delivered', async () => copies() === 1 && (await shop.node.status('payment')).lag_events === 0);
  const events = Number(await shop.sql('select count(*) from invoices'));
  await page.goto(`${shop.node.url}/#/sinks/store/payment`);
  await button(page, 'Replay').click();
  await page.getByLabel('Since', { exact: true }).fill('yesterday');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('alert')).toContainText("'yesterday' is neither a duration nor a time");
  await page.getByLabel('Since', { exact: true }).fill('start');
  await button(page, 'Count events').click();
  await expect(page.getByRole('dialog')).toContainText('since the start of the log will be sent again');
  expect(copies()).toBe(1);
  await agree(page, `Replay ${events} event${events > 1 ? 's' : ''}`);
  await until('it is delivered again', () => copies() === 2);
});

test('dead letters can be read, retried and dropped', async ({ page, shop }) => {
  const { billing } = shop;
  Object.assign(billing, { status: 400, reply: '<b>no such invoice</b>' });
  await shop.sql("insert into refunds select 9007199254740992 + n, 'refund ' || n from generate_series(1, 4) n");
  await page.goto(`${shop.node.url}/#/sinks/store/billing`);
  const letters = rows(page, 'dead letters');
  await expect(letters).toHaveCount(4);
  await letters.first().getByRole('button').first().click();
  await expect(page.getByRole('dialog')).toContainText('<b>no such invoice</b>');
  const [id = '', note = ''] = await page.getByRole('dialog').locator('td.after').allTextContents();
  expect(BigInt(id) - 9007199254740992n).toBe(BigInt(note.replace('refund ', '')));
  await page.keyboard.press('Escape');

  billing.status = 200;
  await letters.first().getByRole('button', { name: 'Retry' }).click();
  await expect(letters).toHaveCount(3);
  await until('it is delivered', () => billing.accepted.length === 1);
  expect(billing.accepted[0]).toContain(note);
  await letters.first().getByRole('button', { name: 'Drop' }).click();
  await agree(page, 'Drop');
  await expect(letters).toHaveCount(2);
  await button(page, 'Retry all').click();
  await agree(page, 'Retry 2 dead letters');
  await until('the rest are delivered', () => billing.accepted.length === 3);
  await expect(figure(page, 'Dead letters')).toHaveText('0');

  billing.status = 400;
  await shop.sql("insert into refunds values (1, 'unwanted')");
  await expect(letters).toHaveCount(1);
  await button(page, 'Drop all').click();
  await agree(page, 'Drop 1 dead letter');
  await expect(figure(page, 'Dead letters')).toHaveText('0');
  expect(billing.accepted).toHaveLength(3);
});

test('a replica is repaired by a resync of its source, and by a backfill', async ({ page, shop }) => {
  const mug = () => shop.postgres.sql('replica', 'select name from products where id = 1');
  const damage = () => shop.postgres.sql('replica', "update products set name = 'Broken' where id = 1");
  await damage();
  await page.goto(`${shop.node.url}/#/sources/store/shop`);
  await expect(region(page, 'WAL held').locator('output')).toHaveText(/B$/);
  await button(page, 'Resync public.products').click();
  await agree(page, 'Resync');
  await expect(page.getByRole('log')).toContainText('1 table again');
  await until('the row is repaired', async () => (await mug()) === 'Mug');

  await damage();
  await page.goto(`${shop.node.url}/#/sinks/store/replica`);
  await button(page, 'Backfill').click();
  await agree(page, 'Backfill');
  await expect(page.getByRole('log')).toContainText('Backfilling 4 tables');
  await until('the row is repaired', async () => (await mug()) === 'Mug');
  await expect(page.locator('.health')).toHaveText('Healthy');
});

test('a source shows its copy and its failed table, pauses, and its gap is accepted', async ({
  page,
  postgres,
  own,
}) => {
  const [node, service] = [own(new Waltide()), own(new Service())];
  await service.start();
  await postgres.sql('postgres', 'create database depot');
  await postgres.sql(
    'depot',
    `
    create table big as select generate_series(1, 50000) id; alter table big add primary key (id); analyze big;
    create table alpha (id int primary key);`,
  );
  await node.start(
    node.pipeline(`
    sources:
      depot: {postgres: '${postgres.url('depot')}', copy: {rate_limit: 200}}
    sinks:
      hook: {from: depot.public.alpha, webhook: '${service.url}'}`),
  );
  await page.goto(`${node.url}/#/sources/store/depot`);
  const big = rows(page, 'tables').filter({ hasText: 'public.big' });
  await expect(big).toContainText(/copying[1-9][\d,]* of about [\d,]{6}/);
  await expect(big.getByRole('progressbar')).toBeVisible();
  await expect(region(page, 'Copy')).toContainText('rows a second');

  await postgres.sql('depot', 'create table "z<i>" (id int)');
  await expect(rows(page, 'tables').first()).toContainText(/^public\.z<i>.*Fix: .*failed/s);
  await expect(page.locator('.health')).toHaveText('1 needs attention');

  await button(page, 'Pause').click();
  await expect(page.getByRole('dialog')).toContainText('keeps WAL');
  await agree(page, 'Pause');
  await expect(state(page)).toHaveText('paused');
  await until('the slot is gone', () =>
    postgres.sql('depot', "select 1 from pg_drop_replication_slot('waltide_store_depot')"),
  );
  await button(page, 'Resume').click();
  await expect(state(page)).toHaveText('1 table failed');
  await node.reach('depot', 'copying');

  await page.goto(`${node.url}/#/sinks/store/hook`);
  await button(page, 'Accept gap').click();
  await expect(page.getByRole('dialog')).toContainText('public.alpha');
  await agree(page, 'Accept the gap');
  await expect(button(page, 'Accept gap')).toHaveCount(0);
  expect((await node.status('hook')).gaps).toEqual([]);
});
