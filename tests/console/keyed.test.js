import { agree, button, expect, figure, rows, state, test } from './support/fixtures.js';
import { Redis, Waltide, until } from './support/processes.js';

test('a cache is shown with its tables and a row that it lacks, and can be backfilled', async ({
  page,
  postgres,
  own,
}) => {
  const redis = own(new Redis());
  const node = own(new Waltide());
  await redis.start();
  await postgres.sql('postgres', 'create database caching');
  await postgres.sql(
    'caching',
    "create table users (id int primary key, name text); insert into users values (1, 'Zoë'), (2, 'Max')",
  );
  await redis.call('set', 'user:2', 'not ours');
  await node.start(
    node.pipeline(`
    sources:
      club: {postgres: '${postgres.url('caching')}'}
    sinks:
      cache: {from: club.public.users, redis: {url: '${redis.url}', key: 'user:{{ id }}'}}`),
  );

  await page.goto(`${node.url}/#/sinks/store/cache`);
  await expect(page.getByText('Redis sink')).toBeVisible();
  await expect(figure(page, 'Tables')).toHaveText('1');
  await expect(rows(page, 'tables')).toContainText(['public.users']);
  await expect(page.getByText('key {"id":2}').first()).toBeVisible();

  await redis.call('del', 'user:2');
  await button(page, 'Backfill').click();
  await agree(page, 'Backfill');
  await until('the row is cached', async () => (await redis.call('get', 'user:2')).includes('Max'));
  await expect(state(page)).toHaveText('streaming');
});
