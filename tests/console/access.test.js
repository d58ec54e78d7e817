import fs from 'node:fs';
import path from 'node:path';
import { agree, button, expect, figure, rows, test as base } from './support/fixtures.js';
import { Service, Waltide, reservePort, until } from './support/processes.js';
import { Keys, LoadBalancer } from './support/security.js';

/** @import { Fixtures, Page } from '@playwright/test' */

/** Three secured nodes with a hook, which the tests share. Each test has users of its own. */
class SecuredCluster {
  keys = new Keys();
  service = new Service();
  /** @type {[Waltide, Waltide, Waltide]} */
  nodes = [new Waltide(this.keys), new Waltide(this.keys), new Waltide(this.keys)];

  async start() {
    await Promise.all([this.keys.start(), this.service.start()]);
    const voters = await Promise.all(this.nodes.map(async (_, at) => `${at + 1}@127.0.0.1:${await reservePort()}`));
    await Promise.all(
      this.nodes.map((node, at) => node.start(['serve', '--node-id', `${at + 1}`, '--voters', voters.join(',')])),
    );
    const [first] = this.nodes;
    await until('three brokers take replicas', () => first.createTopic('clicks', 1, 3).then(() => true));
    first.pipeline(`sinks: {relay: {from: 'topic:clicks', webhook: '${this.service.url}'}}`);
    await until('the pipeline is applied', () => first.command('apply', 'store.yaml').then(() => true));
    await first.reach('relay', 'streaming');
  }

  /**
   * Gives its password, once every node takes it.
   * @param {string} name
   * @param {string} role
   */
  async addUser(name, role) {
    const password = await this.nodes[0].command('user', 'create', name, '--role', role);
    for (const node of this.nodes) {
      await until(`every node knows ${name}`, async () => (await node.get('/v1/users')).body.includes(`"${name}"`));
    }
    return password;
  }

  stop() {
    return Promise.all([...this.nodes, this.service, this.keys].map((server) => server.stop()));
  }
}

/** @type {Fixtures<{}, { cluster: SecuredCluster }>} */
const fixtures = {
  cluster: [
    async ({}, use) => {
      const cluster = new SecuredCluster();
      await cluster
        .start()
        .then(() => use(cluster))
        .finally(() => cluster.stop());
    },
    { scope: 'worker' },
  ],
};
const test = base.extend(fixtures);
// The browser does not know the tests' own authority.
test.use({ ignoreHTTPSErrors: true });

/** @param {Page} page */
const title = (page) => page.getByRole('heading', { level: 1 });

/** @param {Page} page */
const account = (page) => page.getByRole('group', { name: 'Account' });

/** @param {Page} page @param {string} user @param {string} password */
async function signIn(page, user, password) {
  await page.getByLabel('User', { exact: true }).fill(user);
  await page.getByLabel('Password').fill(password);
  await Promise.all([page.waitForResponse('**/v1/sign-in'), page.keyboard.press('Enter')]);
  await expect(button(page, 'Signing in…')).toHaveCount(0);
}

test('signing in is a page, which leads on to the address that was asked for', async ({ page, cluster }) => {
  const [node] = cluster.nodes;
  const [ann, billing] = await Promise.all([cluster.addUser('ann', 'admin'), cluster.addUser('billing', 'client')]);
  /** @type {string[]} */
  const challenged = [];
  page.on('response', (response) => response.headers()['www-authenticate'] && challenged.push(response.url()));

  await page.goto(`${node.url}/#/sinks/store/relay`);
  await expect(page.getByLabel('User', { exact: true })).toBeFocused();
  await expect(page.getByRole('navigation')).toHaveCount(0);
  await signIn(page, 'ann', 'a wrong password');
  await expect(page.getByRole('alert')).toHaveText('The user or the password is wrong');
  await expect(page.getByLabel('Password')).toBeFocused();
  await signIn(page, 'billing', billing);
  await expect(page.getByRole('alert')).toContainText('billing has the role client, which may not use the console');
  await signIn(page, 'ann', ann);
  await expect(title(page)).toHaveText('relay');
  await expect(account(page)).toHaveText('annadmin');
  await expect(button(page, 'Pause')).toBeVisible();
  expect(await page.context().cookies()).toMatchObject([
    {
      httpOnly: true,
      secure: true,
      sameSite: 'Strict',
      path: '/v1',
      expires: expect.closeTo(Date.now() / 1000 + 12 * 3600, -3),
    },
  ]);

  await button(page, 'Sign out').click();
  await expect(title(page)).toHaveText('Sign in');
  await expect(account(page)).toHaveCount(0);
  expect(await page.context().cookies()).toEqual([]);
  expect(challenged).toEqual([]);
  expect((await node.get('/v1/status', {})).headers['www-authenticate']).toContain('Basic');
});

test('a changed role, password or user shows at once, and says what happened', async ({ page, cluster }) => {
  const [first, second] = cluster.nodes;
  const password = await cluster.addUser('bob', 'admin');
  await page.clock.install();
  await page.goto(`${second.url}/#/sinks/store/relay`);
  await signIn(page, 'bob', password);
  await button(page, 'Pause').click();

  await first.command('user', 'alter', 'bob', '--role', 'reader');
  await expect(page.getByText('Your role is now reader')).toBeVisible();
  await expect(page.getByRole('dialog')).toHaveCount(0);
  await expect(account(page)).toHaveText('bobreader');
  await expect(title(page)).toHaveText('relay');
  await expect(page.getByRole('button', { name: /Pause|Replay/ })).toHaveCount(0);
  await expect(page.getByRole('link', { name: 'Audit' })).toHaveCount(0);

  await first.command('user', 'alter', 'bob', '--role', 'client');
  await expect(page.locator('main')).toContainText('bob has the role client, which may not use the console');
  await first.command('user', 'alter', 'bob', '--role', 'admin');
  await expect(button(page, 'Pause')).toBeVisible();

  const changed = await first.command('user', 'alter', 'bob', '--new-password');
  await expect(page.locator('main')).toContainText('The password of bob has been changed');
  await expect(page.getByText('No answer')).toHaveCount(0);
  /** @type {string[]} */
  const asked = [];
  page.on('request', (request) => asked.push(new URL(request.url()).pathname));
  await page.clock.runFor(60_000);
  await signIn(page, 'bob', changed);
  // A poll that was under way when the session ended may still ask why it was refused.
  const idle = asked.slice(0, asked.indexOf('/v1/sign-in'));
  expect(idle.filter((route) => route !== '/v1/session')).toEqual([]);
  expect(idle.length).toBeLessThan(4);
  await expect(title(page)).toHaveText('relay');

  await first.command('user', 'delete', 'bob');
  await expect(page.locator('main')).toContainText('The user bob has been deleted');
});

test('one session serves every node and a load balancer, and a sign-out ends it on all', async ({
  page,
  context,
  cluster,
  own,
}) => {
  const [first, second, third] = cluster.nodes;
  const password = await cluster.addUser('cy', 'admin');
  const balancer = own(new LoadBalancer(cluster.keys, cluster.nodes));
  await balancer.start();
  await page.goto(`${first.url}/#/sinks/store/relay`);
  await signIn(page, 'cy', password);
  const other = await context.newPage();
  await other.goto(`${second.url}/#/cluster`);
  await expect(account(other)).toHaveText('cyadmin');
  await expect(figure(other, 'Brokers')).toHaveText('3 of 3');

  await button(page, 'Pause').click();
  await agree(page, 'Pause');
  await expect(button(page, 'Resume')).toBeVisible();
  await other.goto(`${third.url}/#/sinks/store/relay`);
  await button(other, 'Resume').click();
  await expect(button(other, 'Pause')).toBeVisible();
  await expect(button(page, 'Pause')).toBeVisible();
  await other.goto(`${second.url}/#/audit?filter=user:cy`);
  await expect(rows(other, 'entries')).toHaveText([
    /on node 3cyfrom 127.0.0.1resume.*relaydone/,
    /on node 1cyfrom 127.0.0.1pause.*relaydone/,
    /on node 1cyfrom 127.0.0.1sign-indone/,
  ]);

  const [cookie] = await context.cookies();
  const copied = { Cookie: `${cookie?.name}=${cookie?.value}` };
  expect((await third.get('/v1/status', copied)).status).toBe(200);
  await third.kill();
  await button(page, 'Sign out').click();
  await expect(other.locator('main')).toContainText(/You (are no longer signed in|have signed out)/);
  await third.start();
  for (const node of cluster.nodes) {
    await expect.poll(async () => (await node.get('/v1/session', copied)).body).toContain('you have signed out');
    expect((await node.get('/v1/status', copied)).status).toBe(401);
  }

  await other.goto(`${balancer.url}#/audit?filter=user:cy`);
  await signIn(other, 'cy', password);
  await expect(rows(other, 'entries').first()).toContainText('from 127.0.0.1 for 127.0.0.1sign-in');
  expect(await context.cookies()).toMatchObject([{ path: `${LoadBalancer.PREFIX}/v1` }]);
  await button(other, 'Sign out').click();
  await expect(title(other)).toHaveText('Sign in');
  expect(await context.cookies()).toEqual([]);
});

test('a session outlasts a restart, and a sign-in to another cluster on the same host', async ({
  page,
  context,
  cluster,
  own,
}) => {
  const keys = await own(new Keys()).start();
  const alone = own(new Waltide(keys));
  await alone.start(['serve']);
  await page.goto(alone.url);
  await signIn(page, 'waltide', keys.secret);
  const other = await context.newPage();
  await other.goto(cluster.nodes[0].url);
  await signIn(other, 'waltide', cluster.keys.secret);
  await expect(account(other)).toHaveText('waltideadmin');

  await alone.kill();
  await expect(page.locator('.health')).toHaveText('No answer');
  await button(page, 'Sign out').click();
  await expect(page.getByRole('dialog')).toContainText('You may still be signed in');
  await button(page, 'Close').click();
  await alone.start();
  await expect(page.locator('.health')).toHaveText('No pipeline');
  await expect(account(page)).toHaveText('waltideadmin');
});

test('a user whose password a proxy adds can switch to another, and long names fit', async ({ page, cluster }) => {
  const long = 'the-on-call-engineer-of-the-payments-team-in-europe@example.com';
  const [wall, password] = await Promise.all([cluster.addUser('wall', 'reader'), cluster.addUser(long, 'admin')]);
  await page.setExtraHTTPHeaders({ Authorization: `Basic ${btoa(`wall:${wall}`)}` });
  await page.goto(`${cluster.nodes[0].url}/#/audit`);
  await expect(page.getByText('Only an admin may see who did what')).toBeVisible();
  await button(page, 'Switch user').click();
  await signIn(page, long, password);
  await expect(rows(page, 'entries').first()).toContainText(long);
  for (const width of [1280, 900, 390]) {
    await page.setViewportSize({ width, height: 800 });
    await expect(button(page, 'Sign out')).toBeInViewport({ ratio: 1 });
    expect((await page.locator('header.top').boundingBox())?.height, 'at most two rows').toBeLessThan(100);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  }
  await button(page, 'Sign out').click();
  await expect(account(page)).toHaveText('wallreader');
});

test('a hook delivers to an HTTPS endpoint once it trusts its authority', async ({ page, cluster, own }) => {
  const [node, endpoint] = [own(new Waltide()), own(new Service(cluster.keys))];
  await Promise.all([node.start(['serve']), endpoint.start()]);
  await node.createTopic('orders', 1);
  /** @param {string} more */
  const apply = (more) => {
    const hook = `{from: 'topic:orders', webhook: '${endpoint.url}', max_backoff: 1s${more}}`;
    fs.writeFileSync(path.join(node.folder, 'store.yaml'), `sinks: {secure: ${hook}}`);
    return node.command('apply', 'store.yaml', '--offline');
  };
  await apply('');
  await node.reach('secure', 'streaming');
  await node.produce('orders', '{"order": 7}\n');
  await page.goto(`${node.url}/#/sinks/store/secure`);
  await expect(title(page)).toHaveText('secure');
  await expect(account(page)).toHaveCount(0);
  const trouble = page.locator('.notice').filter({ hasText: 'certificate is not trusted' });
  await expect(trouble).toContainText(/Fix: .*tls.*ca/);
  expect(endpoint.accepted).toEqual([]);

  await apply(`, tls: {ca: '${cluster.keys.path('ca.pem')}'}`);
  await expect.poll(() => endpoint.accepted).toEqual([expect.stringMatching(/"order": ?7/)]);
  await expect(trouble).toHaveCount(0);
});
