import { button, expect, region, rows, test } from './support/fixtures.js';
import { expectInView, expectToHold, layoutFaults } from './support/layout.js';
import { Service, WALTIDE, Waltide, run, until } from './support/processes.js';
import { Keys } from './support/security.js';

// The browser does not know the tests' own authority.
test.use({ ignoreHTTPSErrors: true });

const PIPELINE = 'customer_communications_production';
const SOURCE = 'orders_primary_eu_central';
const [EUROPE, AMERICA] = ['order_confirmation_emails_europe', 'order_confirmation_emails_america'];
const REPLICA = 'analytics_warehouse_reporting_replica';
/** As long as PostgreSQL allows. The last has nowhere to break. */
const TABLES = [
  'customer_order_line_item_shipping_address_history_archive_2026a',
  'customer_order_line_item_shipping_address_history_archive_2026b',
  'customerorderlineitemshippingaddresshistoryarchivewithoutbreaks',
];
const COLUMN = 'shipping_address_validation_provider_response_reference_number';
const TOPIC = `com.example.${'clickstream-events-'.repeat(11)}v1`;
const GROUP = `fraud-detection-${'x'.repeat(150)}`;
const CHANGES = `${SOURCE}.public.${TABLES[0]}`;

test('every page and dialog holds at each width, with long names', async ({ page, postgres, own }) => {
  const [node, service] = [own(new Waltide()), own(new Service())];
  await service.start();
  service.status = 500;
  service.reply = `Refused${'_by_the_gateway'.repeat(20)} ${'Q'.repeat(200)}`;
  await postgres.sql('postgres', 'create database long_names; create database long_copy');
  /** @param {(table: string) => string} statement */
  const inEach = (statement) => postgres.sql('long_names', TABLES.map(statement).join(';'));
  await inEach((table) => `create table ${table} (id int primary key, ${COLUMN} text)`);
  const url = `${service.url}${'notifications/'.repeat(8)}`;
  await node.start(
    node.pipeline(`
      name: ${PIPELINE}
      sources:
        ${SOURCE}: {postgres: '${postgres.url('long_names')}'}
      sinks:
        ${REPLICA}: {from: ${SOURCE}, postgres: '${postgres.url('long_copy')}'}
        ${EUROPE}: {from: ${CHANGES}, webhook: '${url}', dead_letter: {after: 100ms}}
        ${AMERICA}: {from: ${SOURCE}, webhook: '${url}'}`),
  );
  for (const name of [SOURCE, REPLICA, EUROPE, AMERICA]) await node.reach(name, 'streaming');
  await inEach((table) => `insert into ${table} values (1, repeat('W', 300)); update ${table} set ${COLUMN} = 'new'`);
  await node.createTopic(TOPIC, 30);
  await node.produce(TOPIC, `${'K'.repeat(120)}|${'\u0001\u0002V'.repeat(200)}\n`, ['-K', '|', '-H', `${COLUMN}=1`]);
  await run(WALTIDE, ['group', 'seek', GROUP, '--topic', TOPIC, '--to', 'start', '--brokers', node.brokers]);
  await until('a letter is dead', async () => (await node.status(EUROPE)).dead_letters > 0);
  await node.reach(AMERICA, 'retrying');

  /** @param {string} path @param {string | RegExp} text Shows that the page has loaded. */
  const visit = async (path, text) => {
    await page.goto(`${node.url}/#/${path}`);
    await expect(page.getByRole('main').getByText(text).first()).toBeVisible();
    await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
    await expectToHold(page, `#/${path}`);
  };
  /** @param {string | RegExp} name Of the button that opens it. */
  const tryDialog = async (name) => {
    await page.getByRole('button', { name, exact: true }).first().click();
    await expect(page.getByRole('dialog')).toBeVisible();
    await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
    await expectToHold(page, `the dialog of ${name}`);
    await page.keyboard.press('Escape');
    await expect(page.getByRole('dialog')).toHaveCount(0);
  };

  await visit('', 'answered 500');
  const band = region(page, `Pipeline ${PIPELINE}`);
  for (const name of [EUROPE, AMERICA, REPLICA, ...TABLES]) await expectInView(page, band.getByRole('link', { name }));
  await button(page, 'Search').click();
  await page.keyboard.type('order');
  await expect(page.getByRole('option', { name: CHANGES })).toBeVisible();
  await expectToHold(page, 'the palette');
  await page.keyboard.press('Escape');
  await tryDialog('Keyboard shortcuts');

  await visit(`sources/${PIPELINE}/${SOURCE}`, `${TABLES[2]}`);
  for (const name of ['Pause', 'Resync']) await tryDialog(name);
  await visit(`sinks/${PIPELINE}/${REPLICA}`, `${TABLES[2]}`);
  await tryDialog('Backfill');
  await visit(`sinks/${PIPELINE}/${AMERICA}`, 'answered 500');
  await tryDialog('Replay');
  await visit(`sinks/${PIPELINE}/${EUROPE}`, /^Retry$/);
  for (const name of [/^Retry letter/, /^Drop letter/])
    await expectInView(page, page.getByRole('button', { name }).first());
  for (const name of [/^Drop letter/, 'Drop all', new RegExp(`^${SOURCE}-`)]) await tryDialog(name);
  await visit(`preview/${PIPELINE}/${EUROPE}`, 'POST');
  await visit(`preview?from=${SOURCE}`, 'Run again');
  await node.command('pause', AMERICA);
  await visit('audit', AMERICA);

  await visit('topics?internal=yes', TOPIC);
  await visit(`topics/${CHANGES}`, 'Before');
  await visit(`topics/${CHANGES}?tab=details`, COLUMN);
  await visit(`topics/${TOPIC}`, COLUMN);
  await visit(`topics/${TOPIC}x`, 'no topic');
  await visit('groups', GROUP);
  await visit(`groups/${GROUP}`, TOPIC);
  await visit(`groups/waltide.${PIPELINE}.${AMERICA}`, CHANGES);
  await visit('cluster', TOPIC);
});

test('signing in holds at each width, and so does the bar with a long name in it', async ({ page, own }) => {
  const keys = await own(new Keys()).start();
  const node = own(new Waltide(keys));
  await node.start(['serve']);
  const user = 'maximiliane.featherstonehaugh-cholmondeley@operations.example';
  const password = await node.command('user', 'create', user, '--role', 'admin');
  await page.goto(`${node.url}/#/audit`);
  await page.getByLabel('User', { exact: true }).fill(user);
  await page.getByLabel('Password').fill('not the password');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('alert')).toBeVisible();
  await expectToHold(page, 'a refused sign-in');
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
  await expect(page.getByRole('main').getByText(user).first()).toBeVisible();
  await expectToHold(page, 'the audit log, signed in');
  await expectInView(page, button(page, 'Sign out'));
});

test('the measure of a page finds each kind of fault', async ({ page }) => {
  await page.setContent(`
    <p style="width: 60px; overflow: hidden; text-overflow: ellipsis">${EUROPE}</p>
    <p style="height: 8px; overflow: hidden">low</p>
    <p style="width: 20px; overflow-wrap: anywhere">squeezed</p>
    <button style="margin-left: 2000px" aria-label="Retry"></button>`);
  expect(await layoutFaults(page)).toEqual([
    'the page scrolls sideways',
    `"${EUROPE}" does not fit across`,
    '"low" is cut off below',
    '"squeezed" is split between lines',
    'the control "Retry" is out of view',
  ]);
});

test("a list's filter and order survive Back and a reload", async ({ page, shop }) => {
  await shop.node.createTopic('back.one', 1);
  await shop.node.createTopic('back.two', 2);
  await page.goto(`${shop.node.url}/#/topics`);
  await page.getByLabel('Show internal topics').check();
  await page.getByLabel('Filter topics').fill('back.');
  await button(page, 'Partitions').click();
  const expectKept = async () => {
    await expect(rows(page, 'topics').getByRole('link')).toHaveText(['back.two', 'back.one']);
    await expect(page.getByLabel('Filter topics')).toHaveValue('back.');
    await expect(page.getByLabel('Show internal topics')).toBeChecked();
  };
  await expectKept();
  await page.getByRole('link', { name: 'back.one' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('back.one');
  await page.goBack();
  await expectKept();
  await page.reload();
  await expectKept();

  await shop.node.createTopic('back.many', 60);
  await page.goto(`${shop.node.url}/#/topics/back.many?tab=details`);
  await button(page, 'Next').click();
  await page.getByRole('link', { name: 'Cluster', exact: true }).click();
  await expect(region(page, 'Nodes')).toBeVisible();
  await page.goBack();
  await expect(page.getByText('51–60 of 60')).toBeVisible();
});
