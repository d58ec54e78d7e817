import fs from 'node:fs';
import path from 'node:path';
import { button, expect, figure, region, test } from './support/fixtures.js';
import { Service, WALTIDE, Waltide, run, until } from './support/processes.js';

test('a hook is tried as one types, and its YAML gives the same requests', async ({ page, postgres, own }) => {
  const [node, service] = [own(new Waltide()), own(new Service())];
  await service.start();
  await postgres.sql('postgres', 'create database trial');
  await postgres.sql('trial', 'create table parts (id int primary key, name text, stock int)');
  await node.start(
    node.pipeline(`
    sources:
      stock: {postgres: '${postgres.url('trial')}'}
    sinks:
      reorder:
        from: stock.public.parts
        where: stock < 0
        dead_letter: {after: 1h}
        webhook:
          url: '${service.url}hunter2/{{ id }}'
          headers: {X-Team: hunter2}
          body: '{"part": {{ name }}}'`),
  );
  await node.reach('reorder', 'streaming');
  await node.reach('stock', 'streaming');
  await postgres.sql(
    'trial',
    `insert into parts values (1, 'Bolt <b>', 3), (2, 'Nut', 30), (3, '${'Écrou'.repeat(40)}', 0)`,
  );
  await until('the rows are logged', async () => (await node.status('stock')).events >= 3);

  await page.goto(`${node.url}/#/sinks/store/reorder`);
  await page.getByRole('link', { name: 'Preview', exact: true }).click();
  /** @param {string} name */
  const field = (name) => page.getByLabel(name, { exact: true });
  const requests = region(page, 'Requests').locator('.request');
  await expect(field('where')).toHaveValue('stock < 0');
  await expect(figure(page, 'Events read')).toHaveText('3');
  await expect(region(page, 'Requests')).toContainText('3 left out by the rule');
  await expect(field('url')).toHaveValue('${HIDDEN}/{{ id }}');
  expect(await page.content()).not.toContain('hunter2');

  await test.step('a mistake is marked where it is', async () => {
    await field('where').fill("name ILIKE 'é%' OR stok < 10");
    await expect(page.getByRole('alert')).toContainText('has no column stok, at character 20');
    await expect(page.getByRole('alert').locator('mark')).toHaveText('s');
    await expect(field('where')).toHaveAttribute('aria-invalid', 'true');
    await expect(page.getByText('This is the last preview that worked.')).toBeVisible();
  });

  await test.step('a late answer is ignored', async () => {
    /** @type {() => void} */
    let release = () => {};
    const released = new Promise((resolve) => (release = () => resolve(true)));
    await page.route('**/v1/preview', (route) => released.then(() => route.continue()), { times: 1 });
    const asked = page.waitForRequest('**/v1/preview');
    await field('where').fill('true');
    const late = await asked;
    await field('where').fill('stock < 10');
    await expect(figure(page, 'Matched')).toHaveText('2');
    release();
    await (await late.response())?.finished();
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await expect(figure(page, 'Matched')).toHaveText('2');
    await expect(requests.last()).toContainText('{"part": "Bolt <b>"}');
  });

  await test.step('an event that cannot be sent is listed', async () => {
    await field('body').fill('{{ 6 / stock }}');
    await expect(region(page, 'Events that cannot be sent')).toContainText('division by zero');
    await expect(figure(page, 'Failed')).toHaveText('1');
  });

  await test.step('the YAML works as pasted', async () => {
    await field('url').fill('${PARTS_URL}/{{ id }}');
    await field('method').fill("{{ CASE stock WHEN 0 THEN 'DELETE' ELSE 'PUT' END }}");
    await field('headers').fill('X-Name: {{ upper(name) }}');
    await field('body').fill(`{\n  "row": {{ event.row }},\n  "note": "it's # {{ id }}"\n}`);
    await expect(requests.locator('.target')).toHaveText(['DELETE ${PARTS_URL}/3', 'PUT ${PARTS_URL}/1']);
    await expect(requests.last()).toContainText("it's # 1");
    const yaml = await region(page, 'YAML').locator('pre').textContent();
    expect(yaml).toContain('dead_letter:');
    const file = path.join(node.folder, 'pasted.yaml');
    fs.writeFileSync(file, `sources:\n  stock: {postgres: '\${URL}'}\nsinks:\n${yaml}\n`);
    const printed = JSON.parse(await run(WALTIDE, ['preview', file, 'reorder', '--json', '--brokers', node.brokers]));
    const bodies = await requests.locator('.body').allTextContents();
    expect(printed.requests.map((/** @type {{ body: string }} */ { body }) => body)).toEqual(bodies.reverse());
  });

  for (const width of [1280, 900, 390]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  }

  await test.step('a new hook starts from a source', async () => {
    await page.goto(`${node.url}/#/sources/store/stock`);
    await page.getByRole('link', { name: 'Try a hook', exact: true }).click();
    await expect(figure(page, 'Matched')).toHaveText('3');
    await button(page, 'slack').click();
    await field('text').fill('{{ lower(name) }}');
    await expect(requests.last()).toContainText('{"text":"bolt &lt;b&gt;"}');
    await field('from').fill('stock.public.part');
    await expect(page.getByRole('alert')).toContainText("did you mean 'public.parts'?");
  });
  expect(service.accepted).toEqual([]);
});
