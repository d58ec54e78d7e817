import { button, expect, region, test } from './support/fixtures.js';
import { Waltide, until } from './support/processes.js';

test('an email sink is tried in the form, without its login', async ({ page, postgres, own }) => {
  const node = own(new Waltide());
  await postgres.sql('postgres', 'create database mailing');
  await postgres.sql('mailing', 'create table people (id int primary key, name text, email text)');
  // Its rule matches no row, so it never connects.
  await node.start(
    node.pipeline(`
    sources:
      club: {postgres: '${postgres.url('mailing')}'}
    sinks:
      welcome:
        from: club.public.people
        where: id < 0
        email:
          url: smtp://mail.invalid
          user: hunter2
          password: hunter2
          from: Club <club@example.com>
          to: ['{{ name }} <{{ email }}>', desk@example.com]
          subject: Grüße
          text: Hello {{ name }}`),
  );
  await node.reach('welcome', 'streaming');
  await node.reach('club', 'streaming');
  await postgres.sql('mailing', "insert into people values (1, 'Zoë', 'zoe@example.org'), (2, 'Max', 'none')");
  await until('the rows are logged', async () => (await node.status('club')).events >= 2);

  await page.goto(`${node.url}/#/sinks/store/welcome`);
  await page.getByRole('link', { name: 'Preview', exact: true }).click();
  /** @param {string} name */
  const field = (name) => page.getByLabel(name, { exact: true });
  const yaml = region(page, 'YAML').locator('pre');
  await field('where').fill('id > 0');
  const request = region(page, 'Requests').locator('.request');
  await expect(request).toContainText('To: "Zoë" <zoe@example.org>, desk@example.com');
  await expect(request).toContainText('Subject: Grüße');
  await expect(request.locator('.body')).toHaveText('Hello Zoë');
  await expect(region(page, 'Events that cannot be sent')).toContainText("'none' is not one email address");
  await expect(yaml).toContainText('password: ${HIDDEN}');
  expect(await page.content()).not.toContain('hunter2');

  await field('email.from').fill('club');
  await expect(field('email.from')).toHaveAttribute('aria-invalid', 'true');
  await field('email.from').fill('club@example.com');
  await field('cc').fill('{{ emial }}');
  await expect(field('cc')).toHaveAttribute('aria-invalid', 'true');
  await expect(page.locator('#mistake')).toContainText('has no column emial');

  await button(page, 'slack').click();
  await expect(request.last()).toContainText('{"text":"Hello ');
  await expect(yaml).not.toContainText('password');
});
