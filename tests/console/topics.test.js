import { enter, numbered, values } from './support/browsing.js';
import { button, expect, region, rows, test } from './support/fixtures.js';

const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

test('the tail shows changes as they come, before and after, exactly and as text', async ({ page, shop }) => {
  await page.goto(`${shop.node.url}/#/topics`);
  await page.getByRole('link', { name: 'shop.public.orders' }).click();
  await expect(button(page, 'Live')).toHaveAttribute('aria-pressed', 'true');
  await shop.sql(`
    insert into orders values (9007199254740993, 'new', null);
    update orders set status = 'paid', note = '${MARKUP}' where id = 9007199254740993;`);
  const diff = rows(region(page, 'Record'), 'Before and after');
  await expect(diff.locator('th, td')).toHaveText([
    'id key',
    '9007199254740993',
    '9007199254740993',
    'status changed',
    'new',
    'paid',
    'note changed',
    'NULL',
    MARKUP,
  ]);
  await expect(page.locator('main img, main script')).toHaveCount(0);
  await expect(rows(page, 'records').first()).toContainText('status new → paid');

  await page.keyboard.press('j');
  await expect(region(page, 'Record').locator('.op')).toHaveText('insert');
  await expect(rows(page, 'records').nth(1)).toBeFocused();
  await shop.sql('delete from orders where id = 9007199254740993');
  await button(page, 'Go live').click();
  await expect(diff.nth(1).locator('th, td')).toHaveText(['status', 'paid', '']);

  await enter(page, 'Rule', "changed(status) and old.status = 'new'");
  await expect(rows(page, 'records').locator('.op')).toHaveText(['update']);
  await page.reload();
  await expect(rows(page, 'records').locator('.op')).toHaveText(['update']);
  await enter(page, 'Rule', "staus = 'new'");
  await expect(page.getByRole('alert')).toContainText(/staus.*status/);
  await enter(page, 'Rule', "status = 'lost'");
  await expect(page.getByText('No record matches')).toBeVisible();

  await button(page, 'Details').click();
  await expect(rows(page, 'partitions')).toHaveCount(3);
  await expect(region(page, 'Columns')).toContainText('bigint key');
});

test('a topic is paged, and sought by offset and by time', async ({ page, shop }) => {
  const { node } = shop;
  await node.createTopic('counts', 2);
  await node.produce('counts', numbered(0, 99).join('\n'), ['-p', '1']);
  const between = Date.now();
  await node.produce('counts', numbered(100, 119).join('\n'), ['-p', '1']);
  await page.goto(`${node.url}/#/topics/counts`);
  await expect(values(page)).toHaveText(numbered(70, 119).reverse());
  await button(page, 'Load older records').click();
  await expect(values(page)).toHaveText(numbered(20, 119).reverse());

  await page.getByLabel('Start at').selectOption('Oldest');
  await expect(values(page)).toHaveText(numbered(0, 49));
  await button(page, 'Load newer records').click();
  await expect(values(page)).toHaveText(numbered(0, 99));

  await page.getByLabel('Start at').selectOption('From offset');
  await enter(page, 'Offset', '115');
  await expect(values(page)).toHaveText(numbered(115, 119));
  await enter(page, 'Offset', 'x');
  await expect(page.getByRole('alert')).toContainText('whole number');

  await page.getByLabel('Start at').selectOption('From time');
  const inKolkata = new Date(between + 5.5 * 3600_000).toISOString().replace('T', ' ').replace('Z', '');
  await enter(page, 'Time', inKolkata);
  await expect(values(page)).toHaveText(numbered(100, 119));
  await enter(page, 'Time', '1h');
  await enter(page, 'Rule', 'n % 40 = 7');
  await expect(values(page)).toHaveText(['{"n":7}', '{"n":47}', '{"n":87}']);
  await page.getByLabel('Partition', { exact: true }).selectOption('Partition 0');
  await expect(page.getByText('No record matches')).toBeVisible();
});

test('older records are loaded even if they are asked for while the tail is being read', async ({ page, shop }) => {
  const { node } = shop;
  await node.createTopic('slow', 1);
  await node.produce('slow', numbered(0, 59).join('\n'));
  await page.goto(`${node.url}/#/topics/slow`);
  await expect(values(page)).toHaveText(numbered(10, 59).reverse());
  /** @type {import('@playwright/test').Route} */
  const tail = await new Promise((hold) => page.route('**/topics/read', hold, { times: 1 }));
  await button(page, 'Load older records').click();
  await tail.continue();
  await expect(values(page)).toHaveText(numbered(0, 59).reverse());
});

test('a tail that cannot keep up skips ahead and says so', async ({ page, shop }) => {
  await shop.node.createTopic('flood', 1);
  await page.goto(`${shop.node.url}/#/topics/flood`);
  await expect(page.getByText('No records yet')).toBeVisible();
  await shop.node.produce('flood', numbered(1, 5000).join('\n'));
  await expect(values(page).first()).toHaveText('{"n":5000}');
  await expect(page.getByText('skips to the latest')).toBeVisible();
});

test('plain records show as text, JSON, bytes or null, with their headers', async ({ page, shop }) => {
  const { node } = shop;
  await node.createTopic('plain', 1);
  const lines = [
    `a|${MARKUP}`,
    'b|{"2":1.10,"1":12345678901234567890}',
    'c|\xff\x00z',
    'd|',
    `e|${'x'.repeat(300_000)}`,
  ];
  await node.produce('plain', Buffer.from(lines.join('\n'), 'latin1'), ['-K', '|', '-Z', '-H', `trace=${MARKUP}`]);
  await page.goto(`${node.url}/#/topics/plain?seek=start`);
  const record = region(page, 'Record');
  await expect(record.locator('.content')).toHaveText(['a', MARKUP]);
  await expect(record.locator('dt, dd')).toHaveText(['trace', MARKUP]);
  await expect(page.locator('main img, main script')).toHaveCount(0);
  await rows(page, 'records').nth(1).click();
  await expect(record.locator('.content')).toHaveText(['b', '{ "2": 1.10, "1": 12345678901234567890 }']);
  await page.keyboard.press('ArrowDown');
  await expect(record.locator('.content')).toHaveText(['c', '0000 ff 00 7a ..z']);
  await page.keyboard.press('ArrowDown');
  await expect(record.locator('.content')).toHaveText(['d', 'null']);
  await page.keyboard.press('ArrowDown');
  await expect(record).toContainText('cut after 256 kB of 293 kB');

  await enter(page, 'Rule', '"2" > 1');
  await expect(rows(page, 'records')).toHaveCount(1);
  await expect(page.getByText('could not be tested on 4 records')).toBeVisible();
});
