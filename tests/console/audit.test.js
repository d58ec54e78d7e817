import { agree, button, expect, rows, test } from './support/fixtures.js';
import { Service, Waltide } from './support/processes.js';

test('the audit log shows who did what, newest first, and can be filtered and paged', async ({ page, own }) => {
  const [node, service] = [own(new Waltide()), own(new Service())];
  await Promise.all([node.start(['serve']), service.start()]);
  await page.goto(node.url);
  await page.getByRole('link', { name: 'Audit' }).click();
  await expect(page.getByText('Nothing has been recorded yet')).toBeVisible();

  await node.createTopic('clicks', 1);
  node.pipeline(`sinks: {relay: {from: 'topic:clicks', webhook: '${service.url}only-in-the-file'}}`);
  await node.command('apply', 'store.yaml', '--dry-run');
  await node.command('apply', 'store.yaml', '--store-secrets');
  await page.goto(`${node.url}/#/sinks/store/relay`);
  await button(page, 'Pause').click();
  await agree(page, 'Pause');
  await expect(node.command('resume', '<b>nobody</b>')).rejects.toThrow();
  await page.keyboard.type('ga');
  const entries = rows(page, 'entries');
  await expect(entries).toHaveText([
    /resume<b>nobody<\/b>refused.*no source or sink/,
    /on node 1–from 127.0.0.1pause.*relaydone/,
    /applystoredone.*file: store.yaml.*action: add, kind: sink, name: relay/s,
  ]);
  await expect(page.locator('main')).not.toContainText('only-in-the-file');

  for (let n = 1; n <= 60; ++n) await page.request.post(`${node.url}/v1/pause`, { data: { name: `sink-${n}` } });
  await expect(entries.first()).toContainText('sink-60');
  await expect(entries).toHaveCount(50);
  await button(page, 'Older').click();
  await expect(entries).toHaveCount(13);
  await expect(entries.first()).toContainText('sink-10');
  await expect(button(page, 'Older')).toBeDisabled();

  await page.getByLabel('Filter entries').fill('outcome:done RELAY');
  await expect(entries).toHaveText([/pause/, /apply/]);
  await node.kill();
  await node.start();
  await page.reload();
  await expect(page.getByLabel('Filter entries')).toHaveValue('outcome:done RELAY');
  await expect(entries).toHaveText([/pause/, /apply/]);
  await page.getByLabel('Filter entries').fill('user:nobody');
  await expect(page.getByText('No entries match “user:nobody”')).toBeVisible();
});
