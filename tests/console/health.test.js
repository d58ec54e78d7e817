import { agree, button, expect, figure, region, rows, state, test } from './support/fixtures.js';
import { Service, Waltide, until } from './support/processes.js';

/**
 * Waits until the page's header, the command, the probe and the metrics all give this judgement.
 * @param {import('@playwright/test').Page} page @param {Waltide} node @param {string} label @param {string} level
 */
async function expectAlike(page, node, label, level) {
  await expect(page.locator('.health')).toHaveText(label);
  await expect.poll(() => node.command('status')).toContain(`Health: ${label} (${level})`);
  const probe = async () => {
    const answer = await node.get('/v1/health');
    return [answer.status, answer.body.split(/\W/)[0]];
  };
  const word = ['critical', 'warning'].includes(level) ? level : 'ok';
  // A node that has not measured its lag for a few seconds rightly says that it does not know.
  await expect.poll(probe).toEqual([level === 'critical' ? 503 : 200, word]);
  await expect.poll(async () => (await node.get('/metrics')).body).toContain(`waltide_health{level="${level}"} 1`);
}

test('nothing is green while it is stalled, waits for its source, or has missed events', async ({
  page,
  postgres,
  own,
}) => {
  const [node, slow, failing] = [own(new Waltide()), own(new Service()), own(new Service())];
  await Promise.all([slow.start(), failing.start(), postgres.sql('postgres', 'create database clinic')]);
  /** @param {string} statements */
  const sql = (statements) => postgres.sql('clinic', statements);
  /** @param {string} slowKeys @param {string} failingKeys */
  const pipeline = (slowKeys, failingKeys) =>
    node.pipeline(`
    sources:
      clinic: {postgres: '${postgres.url('clinic')}'}
    sinks:
      slow: {from: clinic.public.visits, webhook: '${slow.url}', ${slowKeys}}
      failing: {from: clinic.public.bills, webhook: '${failing.url}', max_backoff: 200ms, ${failingKeys}}`);
  /** @param {string} path */
  const open = (path) => page.goto(`${node.url}/#/${path}`);
  await sql('create table visits (id int primary key); create table bills (id int primary key)');
  await node.start(pipeline('rate_limit: 1/s', 'dead_letter: {after: 200ms}'));
  await open('sinks/store/slow');
  await expectAlike(page, node, 'Healthy', 'ok');

  await test.step('a rate limit that it cannot keep up with', async () => {
    await sql('insert into visits select generate_series(1, 3000)');
    await expect(region(page, 'Where the time goes')).toContainText('holds it to one request every 1 s');
    await expect(figure(page, 'Request time')).toHaveText(/\d m?s$/);
    await expect(state(page)).toHaveText(/^\d+ s behind$/);
    await expect(page.getByRole('status').filter({ hasText: 'losing ground' })).toContainText('rate_limit');
    await expectAlike(page, node, '1 needs attention', 'warning');
  });

  await test.step('dead letters that outlast their setting', async () => {
    Object.assign(failing, { status: 500, reply: '<h1>Kasse geschlossen – später</h1>' });
    await sql('insert into bills values (1), (2)');
    await until('both are given up on', async () => (await node.status('failing')).dead_letters === 2);
    pipeline('', '');
    await node.command('reload');
    await open('sinks/store/failing');
    await expect(state(page)).toHaveText('2 dead letters');
    await expect(rows(page, 'dead letters')).toHaveCount(2);
    await node.command('dead', 'drop', 'failing');
    await until('it has caught up', async () => (await node.status('slow')).lag_events === 0);
    await expectAlike(page, node, 'Healthy', 'ok');
  });

  await test.step('a source that is paused', async () => {
    await node.command('pause', 'clinic');
    await sql('insert into visits values (0)');
    await expect(state(page)).toHaveText('waiting for clinic');
    await expect(figure(page, 'Lag')).toHaveText('–');
    await open('');
    await expect(figure(page, 'Longest lag')).toHaveText('–');
    await expect(page.getByRole('main')).not.toContainText('caught up');
    await open('sources/store/clinic');
    await expect(rows(page, 'tables').locator('.badge')).toHaveText(['paused', 'paused']);
    await expectAlike(page, node, '1 paused', 'idle');
  });

  await test.step('a gap, beside a failing endpoint and through a pause', async () => {
    await until('the slot is gone', () => sql("select 1 from pg_drop_replication_slot('waltide_store_clinic')"));
    await node.command('resume', 'clinic');
    await expect(region(page, 'Recent errors')).toContainText('slot');
    await open('sinks/store/failing');
    await expect(state(page)).toHaveText('has a gap');
    await node.reach('clinic', 'streaming');
    await sql('insert into bills values (3)');
    await expect(page.getByRole('alert').filter({ hasText: 'answered 500' })).not.toContainText('gap');
    await expect(region(page, 'The endpoint’s last reply')).toContainText(failing.reply);
    await button(page, 'Pause').click();
    await agree(page, 'Pause');
    await expect(button(page, 'Resume')).toBeVisible();
    await expect(state(page)).toHaveText('has a gap');
    await expect(page.getByRole('button', { name: /^Accept/ })).toBeVisible();
    await expect(page.getByRole('main')).not.toContainText('nothing is failing');
    await expectAlike(page, node, '2 need attention', 'critical');
  });

  await test.step('a table that is gone', async () => {
    await node.command('resume', 'slow', '--accept-gap');
    await sql('drop table visits');
    await open('sinks/store/slow');
    await expect(state(page)).toHaveText('table missing');
  });
});
