import { faultsOf, spec, specText } from './support/contract.js';
import { expect, state, test } from './support/fixtures.js';
import { Service, Waltide, run } from './support/processes.js';

/**
 * Asks with curl, as a script would.
 * @param {string} url
 * @param {string[]} flags
 */
async function curl(url, flags = []) {
  const lines = (
    await run('curl', ['-s', '--noproxy', '*', '-w', '\n%{http_code}\n%{content_type}', ...flags, url])
  ).split('\n');
  return { type: lines.pop() ?? '', status: Number(lines.pop()), body: lines.join('\n') };
}

/** @param {string} body */
const json = (body) => ['-H', 'Content-Type: application/json', '-d', body];

test('docs/reference/openapi.yaml has the routes that a node serves, and no others', async ({ shop }) => {
  const served = JSON.parse((await curl(`${shop.node.url}/v1`)).body);
  for (const method of ['get', 'post']) {
    const described = Object.keys(spec.paths).filter((path) => method in spec.paths[path]);
    expect(described.sort(), `the ${method} routes of docs/reference/openapi.yaml`).toEqual(served[method].sort());
  }
  expect((await curl(`${shop.node.url}/v1/openapi.yaml`)).body).toBe(specText);

  // The other tests check each answer that the console gets. This reaches the routes that it does not use.
  for (const path of served.get) {
    expect(faultsOf({ method: 'GET', path, ...(await curl(shop.node.url + path)) })).toEqual([]);
  }
  for (const path of served.post) {
    const answer = await curl(shop.node.url + path, json('[]'));
    expect([answer.status, faultsOf({ method: 'POST', path, ...answer })], path).toEqual([400, []]);
  }
  const plan = JSON.stringify({
    text: `{name: extra, sinks: {relay: {from: 'topic:relayed', webhook: '${shop.payment.url}'}}}`,
    dry_run: true,
    offline: true,
  });
  for (const [path, request] of Object.entries({ '/v1/apply': plan, '/v1/cluster/rebalance': '{}' })) {
    const answer = await curl(shop.node.url + path, json(request));
    expect([answer.status, faultsOf({ method: 'POST', path, request, ...answer })], answer.body).toEqual([200, []]);
  }
});

test('the check of answers sees a field that is new, missing or of another type', () => {
  for (const body of ['{"error":"","fix":"","more":1}', '{"error":""}', '{"error":1,"fix":""}']) {
    expect(faultsOf({ method: 'GET', path: '/v1/status', status: 503, type: 'application/json', body })).toHaveLength(
      1,
    );
  }
});

test('a bad request to read a topic is told what is wrong', async ({ shop }) => {
  const name = 'shop.public.products';
  for (const [request, complaint] of /** @type {[object, string][]} */ ([
    [{}, "no topic's 'name'"],
    [{ name, limt: 1 }, "did you mean 'limit'?"],
    [{ name, limit: 501 }, 'from 1 to 500'],
    [{ name, partition: 3 }, 'from 0 to 2'],
    [{ name, from: 'start', offset: 1 }, 'several places'],
    [{ name, cursor: '0:x' }, 'malformed'],
    [{ name, time: 'noon' }, 'neither a duration nor a time'],
    [{ name, where: 'stok > 1' }, 'stock'],
  ])) {
    const answer = await curl(`${shop.node.url}/v1/topics/read`, json(JSON.stringify(request)));
    expect([answer.status, answer.body]).toEqual([400, expect.stringContaining(complaint)]);
  }
});

test("another site's page can neither read nor drive the API, but can link to the console", async ({
  context,
  shop,
  own,
}) => {
  const site = own(new Service());
  site.reply = `<a href="${shop.node.url}/">Console</a>`;
  await site.start();
  const page = await context.newPage();
  await page.goto(site.url);
  const outcomes = await page.evaluate(async (url) => {
    const body = '{"name": "payment"}';
    const tried = await Promise.allSettled([
      fetch(`${url}/v1/status`),
      fetch(`${url}/v1/pause`, { method: 'POST', body, headers: { 'Content-Type': 'application/json' } }),
      fetch(`${url}/v1/pause`, { method: 'POST', body, mode: 'no-cors' }),
    ]);
    return tried.map((each) => each.status);
  }, shop.node.url);
  expect(outcomes).toEqual(['rejected', 'rejected', 'rejected']);
  expect((await shop.node.status('payment')).state).not.toBe('paused');
  await page.getByRole('link').click();
  await expect(state(page)).toBeVisible();
});

test('the node checks Host, Origin and the content type itself', async ({ own }) => {
  const node = own(new Waltide());
  await node.start(['serve', '--http-names', 'console.test']);
  const status = async (/** @type {string} */ path, /** @type {string[]} */ ...flags) =>
    (await curl(node.url + path, flags)).status;
  expect(await status('/v1/topics')).toBe(200);
  expect(await status('/v1/topics', '-H', 'Host: console.test')).toBe(200);
  expect(await status('/v1/topics', '-H', 'Host: other.test')).toBe(403);
  expect(await status('/v1/topics', '-H', 'Sec-Fetch-Site: cross-site')).toBe(403);
  expect(await status('/v1/cluster/rebalance', ...json('{}'), '-H', `Origin: ${node.url}`)).toBe(200);
  expect(await status('/v1/cluster/rebalance', ...json('{}'), '-H', 'Origin: http://other.test')).toBe(403);
  expect(await status('/v1/cluster/rebalance', '-d', '{}')).toBe(415);
  expect(await status('/console/../CMakeLists.txt', '--path-as-is')).toBe(404);
  const policy = (await fetch(node.url)).headers.get('Content-Security-Policy');
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect(policy).not.toContain('unsafe');
});
