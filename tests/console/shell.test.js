import { button, expect, region, rows, test } from './support/fixtures.js';
import { Waltide } from './support/processes.js';

test('the keyboard alone gets everywhere, and updates leave the focus alone', async ({ page, shop }) => {
  await page.goto(shop.node.url);
  const title = page.getByRole('heading', { level: 1 });
  await expect(title).toHaveText('Pipelines');
  for (const [keys, name] of Object.entries({ gc: 'Cluster', gg: 'Consumer groups', gp: 'Pipelines', gt: 'Topics' })) {
    await page.keyboard.type(keys);
    await expect(title).toHaveText(name);
  }
  await page.keyboard.press('Tab');
  await page.keyboard.press('Space');
  await expect(page.getByRole('link', { name: '_waltide.shop.marks' })).toBeVisible();
  await page.keyboard.type('/_waltide.shop marks');
  await expect(rows(page, 'topics')).toHaveCount(1);
  await page.waitForResponse('**/v1/topics');
  await expect(page.getByLabel('Filter topics')).toBeFocused();

  await page.keyboard.press('Control+k');
  await page.keyboard.type('payment');
  await expect(page.getByRole('option')).toHaveText([/^payment/, /^waltide.store.payment/]);
  await page.keyboard.press('Enter');
  await expect(title).toHaveText('payment');
  await button(page, 'Pause').press('Enter');
  await expect(page.getByRole('dialog')).toBeVisible();
  await page.keyboard.press('Escape');
  await expect(button(page, 'Pause')).toBeFocused();
  await page.keyboard.press('?');
  await expect(page.getByRole('dialog')).toContainText('Go to anything by name');
});

test("the theme follows the system's until another is chosen, and pages fit a phone", async ({ page, shop }) => {
  const [dark, light] = ['rgb(12, 17, 22)', 'rgb(245, 247, 249)'];
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.goto(shop.node.url);
  await expect(page.locator('html')).toHaveCSS('background-color', dark);
  await button(page, 'Switch theme').click();
  await page.reload();
  await expect(page.locator('html')).toHaveCSS('background-color', light);

  await page.setViewportSize({ width: 390, height: 800 });
  for (const path of ['', 'sources/store/shop', 'topics/shop.public.products', 'cluster']) {
    await page.goto(`${shop.node.url}/#/${path}`);
    await expect(page.locator('.diagram, tbody').first()).toBeVisible();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(390);
  }
});

test('what does not exist is said not to', async ({ page, shop }) => {
  for (const [path, text] of Object.entries({
    'nowhere/%zz': 'There is no such page',
    'sinks/store/nobody': 'There is no sink nobody',
    'topics/shop.public.order': "did you mean 'shop.public.orders'?",
    'groups/%3Cb%3E%2F%3F': "There is no group '<b>/?'",
  })) {
    await page.goto(`${shop.node.url}/#/${path}`);
    await expect(page.locator('main')).toContainText(text);
  }
});

test('a node that is down is never shown as healthy, and the console recovers', async ({ page, own }) => {
  const node = own(new Waltide());
  await node.start(['serve']);
  await page.goto(`${node.url}/#/groups`);
  await expect(page.getByText('No consumer groups yet')).toBeVisible();
  await node.kill();
  await expect(page.locator('.health')).toHaveText('No answer');
  await expect(page.getByRole('alert')).toContainText('This is how things stood at');
  await node.start();
  await expect(page.locator('.health')).toHaveText('No pipeline');
  await expect(page.getByRole('alert')).toHaveCount(0);
});

test('a thousand tables stay a screenful, and each can be found', async ({ page, postgres, own }) => {
  const node = own(new Waltide());
  await postgres.sql('postgres', 'create database wide');
  await postgres.sql(
    'wide',
    `do $$ begin for n in 1..1000 loop
    execute format('create table t%s (id int); alter table t%s replica identity full', n, n); end loop; end $$`,
  );
  await node.start(
    node.pipeline(`
    sources:
      wide: {postgres: '${postgres.url('wide')}', partitions: 1, snapshot: never}`),
  );
  await page.goto(node.url);
  const cards = region(page, 'Pipeline store').locator('.card .name b');
  await expect(cards).toHaveText(['wide', '1,000 topics']);
  await cards.first().click();
  await expect(region(page, 'Tables')).toContainText('1–50 of 1,000');
  await button(page, 'Table').click();
  await button(page, 'Next').click();
  await expect(rows(page, 'tables')).toHaveCount(50);
  await expect(rows(page, 'tables').first()).toContainText('public.t51');
  await page.getByLabel('Filter tables').fill('t777');
  await page.getByRole('link', { name: 'public.t777' }).click();
  await postgres.sql('wide', 'insert into t777 values (777)');
  await expect(rows(page, 'records')).toHaveText([/insertid 777/]);
  await page.getByRole('link', { name: 'Cluster' }).click();
  await expect(rows(page, 'topics')).toHaveCount(50);
});
