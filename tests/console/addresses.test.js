// Times, offsets and addresses in the record browser, and the browser on small screens.

import { enter, numbered, values } from './support/browsing.js';
import { button, expect, region, rows, test } from './support/fixtures.js';

/** @import { Page } from '@playwright/test' */

/** @param {Page} page */
const opened = (page) => region(page, 'Record').getByRole('heading', { level: 2 });

test('Seek takes the times that are printed, and its address holds in another zone', async ({
  page,
  browser,
  shop,
}) => {
  const { node } = shop;
  await node.createTopic('timed', 1);
  await node.produce('timed', '{"n":1}');
  await node.produce('timed', '{"n":2}');
  await page.goto(`${node.url}/#/topics/timed`);
  await expect(values(page)).toHaveCount(2);
  const exact = (await region(page, 'Record').locator('time').textContent()) ?? '';
  const logged = new Date(`${exact}+05:30`).toISOString();
  await page.getByLabel('Start at').selectOption('From time');
  for (const text of [exact, exact.slice(11), logged]) {
    await enter(page, 'Time', '2026-02-31T00:00:00Z');
    await expect(page.getByRole('alert')).toContainText('no date 2026-02-31');
    await enter(page, 'Time', text);
    await expect(values(page)).toHaveText(['{"n":2}']);
  }
  for (const [text, from] of /** @type {[string, string][]} */ ([
    ['2020-12-30', '2020-12-30 00:00:00'],
    ['2020-12-30 9:00', '2020-12-30 09:00:00'],
  ])) {
    await enter(page, 'Time', text);
    await expect(page.getByText(`2 records, oldest first from ${from}`)).toBeVisible();
  }
  await enter(page, 'Time', exact);
  await expect(values(page)).toHaveText(['{"n":2}']);

  const abroad = await browser.newPage({ timezoneId: 'America/New_York' });
  await abroad.goto(page.url());
  await expect(values(abroad)).toHaveText(['{"n":2}']);
  await enter(abroad, 'Time', '2020-07-01 12:00');
  await expect(abroad).toHaveURL(/at=2020-07-01T16%3A00%3A00.000Z/);
  await enter(abroad, 'Time', '2020-11-01 01:30');
  await expect(abroad.getByRole('alert')).toContainText('came twice');
  await enter(abroad, 'Time', '2020-11-01T06:30:00Z');
  await expect(abroad).toHaveURL(/at=2020-11-01T06%3A30%3A00.000Z/);
  await expect(abroad.getByLabel('Time', { exact: true })).toHaveValue('2020-11-01T06:30:00Z');
  await abroad.reload();
  await expect(abroad.getByLabel('Time', { exact: true })).toHaveValue('2020-11-01 01:30:00-05:00');
  await abroad.close();
});

test('Seek takes the offsets that are printed, and each record has an address', async ({ page, shop }) => {
  const { node } = shop;
  await node.createTopic('placed', 2);
  await node.produce('placed', numbered(0, 1004).join('\n'), ['-p', '1']);
  await node.produce('placed', '{"n":-1}', ['-p', '0']);
  await page.goto(`${node.url}/#/topics/placed`);
  await page.getByLabel('Start at').selectOption('From offset');
  await page.getByLabel('Partition', { exact: true }).selectOption('Partition 0');
  await expect(values(page)).toHaveText(['{"n":-1}']);
  await enter(page, 'Offset', '1:100');
  await expect(values(page)).toHaveText(numbered(100, 149));
  await expect(page.getByLabel('Partition', { exact: true })).toHaveValue('1');
  await enter(page, 'Offset', '1,000');
  await expect(values(page)).toHaveText(numbered(1000, 1004));

  await rows(page, 'records').nth(2).click();
  await button(page, 'Load older records').click();
  await expect(values(page)).toHaveText(numbered(950, 1004));
  await expect(opened(page)).toHaveText('Partition 1, offset 1002');
  await page.reload();
  await expect(opened(page)).toHaveText('Partition 1, offset 1002');
  await opened(page).getByRole('link').click();
  await expect(values(page)).toHaveText(numbered(1002, 1004));
  await expect(rows(page, 'records').first()).toHaveAttribute('aria-current', 'true');
  await button(page, 'Load older records').click();
  await expect(values(page)).toHaveCount(53);

  await page.goto(`${node.url}/#/topics/placed?record=1:7`);
  await expect(region(page, 'Record').locator('pre')).toHaveText('{ "n": 7 }');
  await page.goto(`${node.url}/#/topics/placed?record=0:7`);
  await expect(region(page, 'Record')).toHaveText(/has no record 0:7, since the partition ends before it$/);
});

test('a list that is stopped loads either way and keeps its open record, and going live shows the newest', async ({
  page,
  shop,
}) => {
  const { node } = shop;
  await node.createTopic('stopped', 1);
  await node.produce('stopped', numbered(0, 99).join('\n'));
  await page.goto(`${node.url}/#/topics/stopped?seek=offset&at=90`);
  await button(page, 'Load older records').click();
  await expect(values(page)).toHaveText(numbered(40, 99));
  await expect(opened(page)).toHaveText('Partition 0, offset 90');

  await button(page, 'Go live').click();
  await expect(values(page)).toHaveText(numbered(50, 99).reverse());
  await button(page, 'Live').click();
  await node.produce('stopped', numbered(100, 102).join('\n'));
  await button(page, 'Load newer records').click();
  await expect(values(page)).toHaveText(numbered(50, 102).reverse());
  await expect(opened(page)).toHaveText('Partition 0, offset 99');

  await rows(page, 'records').last().click();
  await expect(rows(page, 'records').first()).not.toBeInViewport();
  await node.produce('stopped', '{"n":103}');
  await button(page, 'Go live').click();
  await expect(values(page).first()).toHaveText('{"n":103}');
  await expect(rows(page, 'records').first()).toBeInViewport();
  await expect(opened(page)).toHaveText('Partition 0, offset 103');
});

test('the browser fits wide, narrow and phone screens', async ({ page, shop }) => {
  const name = 'order_confirmation_emails_europe.with_a_name_that_goes_on_and_on.v2';
  await shop.node.createTopic(name, 1);
  const line = `${'key'.repeat(40)}|\x01${'value'.repeat(200)}`;
  await shop.node.produce(name, line, ['-K', '|', '-H', `${'header'.repeat(20)}=${'x'.repeat(300)}`]);
  for (const width of [1280, 900, 390]) {
    await page.setViewportSize({ width, height: 800 });
    for (const topic of [name, 'shop.public.products']) {
      await page.goto(`${shop.node.url}/#/topics/${topic}?seek=time&at=1h`);
      await expect(page.getByRole('heading', { level: 1 })).toHaveText(topic);
      await expect(opened(page)).toBeVisible();
      const overflowing = await page
        .locator('html, .browser, .toolbar, .list, .record, .record pre, td.when, td.place')
        .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className));
      expect(overflowing, `${topic} at ${width} px`).toEqual([]);
    }
  }
});
