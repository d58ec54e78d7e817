import { expect, figure, region, rows, test } from './support/fixtures.js';
import { expectToHold } from './support/layout.js';
import { Service, WALTIDE, Waltide, reservePort, run, until } from './support/processes.js';

/** @param {Waltide} node @param {string} words Of a command that speaks Kafka's protocol. */
const viaBrokers = (node, words) => run(WALTIDE, [...words.split(' '), '--brokers', node.brokers]);

/** @param {Waltide} node @param {string} topic @param {number} partitions @param {number} each */
function fill(node, topic, partitions, each) {
  const lines = 'a record\n'.repeat(each);
  return Promise.all(Array.from({ length: partitions }, (_, at) => node.produce(topic, lines, ['-p', `${at}`])));
}

test('the cluster page shows racks, the quorum, and what one lost node and then two leave behind', async ({
  page,
  own,
}) => {
  const nodes = [own(new Waltide()), own(new Waltide()), own(new Waltide())];
  const addresses = await Promise.all(nodes.map(async () => `127.0.0.1:${await reservePort()}`));
  const voters = addresses.map((address, at) => `${at + 1}@${address}`).join(',');
  await Promise.all(
    nodes.map((node, at) =>
      node.start(['serve', '--node-id', `${at + 1}`, '--rack', `r${at + 1}`, '--voters', voters]),
    ),
  );
  const [first, second, third] = /** @type {[Waltide, Waltide, Waltide]} */ (nodes);

  await page.goto(first.url);
  await expect(page.getByText('No pipeline runs here yet')).toBeVisible();
  await page.getByRole('link', { name: 'Topics' }).click();
  await expect(page.getByText('No topics yet')).toBeVisible();
  await until('three brokers take replicas', () => first.createTopic('carts', 3, 3).then(() => true));
  await page.getByRole('link', { name: 'Cluster' }).click();
  await expect(figure(page, 'Brokers')).toHaveText('3 of 3');
  await expect(figure(page, 'Controller quorum')).toHaveText('3 of 3');
  await expect(region(page, 'Nodes').getByRole('heading', { level: 3 })).toHaveText(['Rack r1', 'Rack r2', 'Rack r3']);
  await expect(region(page, 'Nodes').getByText('leader')).toHaveCount(1);
  const carts = rows(page, 'topics').filter({ hasText: 'carts' });
  await expect(carts.getByRole('img', { name: 'leader' })).toHaveCount(3);
  await expect(carts.getByRole('img', { name: 'follower' })).toHaveCount(6);
  await first.createTopic('clicks', 3, 1);
  await fill(first, 'clicks', 3, 100);
  await viaBrokers(first, 'group seek reports --topic clicks --to 10');

  await third.kill();
  await expect(carts).toContainText('3 under-replicated');
  await expect(carts.getByRole('cell').last().getByRole('img', { name: 'out of sync' })).toHaveCount(3);
  await expect(carts.getByRole('img', { name: 'leader' })).toHaveCount(3);
  await expect(page.getByRole('group', { name: 'Node 3' })).toContainText('fenced');
  await expect(figure(page, 'Brokers')).toHaveText('2 of 3');
  await page.getByRole('link', { name: 'Pipelines' }).click();
  await expect(page.getByRole('alert').filter({ hasText: '1 partition without a leader' })).toContainText('Cluster');

  await test.step('sums that lack an offline partition are marked', async () => {
    await page.getByRole('link', { name: 'Topics', exact: true }).click();
    await expect(rows(page, 'topics').filter({ hasText: 'clicks' })).toContainText(/1 without a leader.*at least 200/);
    await page.getByRole('link', { name: 'clicks' }).click();
    await expect(page.getByText('At least 200 records in 3 partitions')).toBeVisible();
    await page.getByRole('link', { name: 'Groups' }).click();
    await expect(rows(page, 'groups').getByRole('cell').last()).toHaveText('at least 180');
    await page.getByRole('link', { name: 'reports' }).click();
    await expect(figure(page, 'Lag')).toHaveText('at least 180');
    await expect(page.getByText('no leader answers for 1 partition')).toBeVisible();
    expect(await viaBrokers(first, 'group list')).toMatch(/reports .* at least 180$/);
    expect(await viaBrokers(first, 'group describe reports')).toContain('Its lag is at least 180.');
    expect(JSON.parse(await viaBrokers(first, 'group list --json'))).toMatchObject([{ lag: 180, partial: true }]);
  });

  await test.step('a node without a majority says what it does not know', async () => {
    await second.kill();
    const described = viaBrokers(first, 'topic describe carts');
    await page.getByRole('link', { name: 'Cluster', exact: true }).click();
    await expect(figure(page, 'Controller quorum')).toHaveText('No leader');
    for (const name of ['Brokers', 'Under-replicated', 'Without a leader']) {
      await expect(figure(page, name)).toHaveText('Unknown');
    }
    await expect(region(page, 'Nodes').locator('.badge')).toHaveText(['unknown', 'unknown', 'unknown']);
    await expect(carts.getByRole('img', { name: 'unknown' })).toHaveCount(9);
    await expectToHold(page, 'the cluster of three');
    await page.getByRole('link', { name: 'Topics', exact: true }).click();
    await expect(page.getByText('hears no controller leader, so who leads')).toBeVisible();
    await expect(rows(page, 'topics').locator('.badge')).toHaveText(['unknown', 'unknown']);
    await page.goto(`${first.url}/#/topics/carts?tab=details`);
    await expect(rows(page, 'partitions').getByText('unknown')).toHaveCount(3 * 2);

    const status = await first.command('cluster', 'status');
    expect(status).toContain('how many are offline or under-replicated is unknown');
    expect(status.match(/^\d .* unknown .* unknown +\d+ +unknown$/gm)).toHaveLength(3);
    expect((await described).match(/^\d +unknown +[\d,]+ +unknown +unknown +unknown$/gm)).toHaveLength(3);
  });

  await test.step('it knows again once they are back', async () => {
    await Promise.all([second.start(), third.start()]);
    await page.getByRole('link', { name: 'Topics', exact: true }).first().click();
    await expect(rows(page, 'topics').locator('.badge')).toHaveText(['in sync', 'in sync']);
    await expect(rows(page, 'topics').getByRole('cell', { name: '300', exact: true })).toBeVisible();
  });
});

test("a new group's lag counts the partitions that it has not reached", async ({ page, shop }) => {
  await shop.node.createTopic('visits', 4);
  await fill(shop.node, 'visits', 4, 250);
  await viaBrokers(shop.node, 'group seek newcomer --topic visits --partition 2 --to 100');
  await page.goto(`${shop.node.url}/#/groups`);
  await expect(rows(page, 'groups').filter({ hasText: 'newcomer' }).getByRole('cell').last()).toHaveText('900');
  // A database sink holds a lease on a partition that it never reads, which must not count.
  await expect(rows(page, 'groups').filter({ hasText: 'store.replica' }).getByRole('cell').last()).toHaveText('0');
  await page.getByRole('link', { name: 'newcomer' }).click();
  await expect(figure(page, 'Lag')).toHaveText('900');
  await expect(page.getByText('750 of them in 3 partitions without a commit')).toBeVisible();
  await expect(rows(page, 'partitions')).toHaveCount(4);
  expect(await viaBrokers(shop.node, 'group list')).toMatch(/^newcomer +Empty +0 +900$/m);

  await viaBrokers(shop.node, 'group seek newcomer --partition 2 --to end');
  await expect(figure(page, 'Lag')).toHaveText('750');
  expect(await viaBrokers(shop.node, 'group describe newcomer')).toContain('Its lag is 750.');
});

test("a process on another cluster's brokers still maps them", async ({ page, shop, own }) => {
  const [node, service] = [own(new Waltide()), own(new Service())];
  await Promise.all([service.start(), shop.node.createTopic('clicks', 2)]);
  const guest = node.pipeline(`{name: guest, sinks: {relay: {from: 'topic:clicks', webhook: '${service.url}'}}}`);
  await node.start([...guest, '--brokers', shop.node.brokers]);
  await page.goto(node.url);
  await expect(region(page, 'Pipeline guest').locator('.card .name b')).toHaveText(['clicks', 'relay']);
  await page.getByRole('link', { name: 'Cluster' }).click();
  await expect(page.getByText('uses another cluster’s brokers')).toBeVisible();
  await expect(rows(page, 'topics').filter({ hasText: 'clicks' }).getByRole('img', { name: 'leader' })).toHaveCount(2);
});
