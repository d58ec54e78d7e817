import { test as base, expect } from '@playwright/test';
import { faultsOf } from './contract.js';
import { Postgres, Service, Waltide } from './processes.js';

/** @import { Fixtures, Locator, Page, PlaywrightTestArgs } from '@playwright/test' */

const SHOP = `
  create table products (id int primary key, name text, stock int);
  create table orders (id bigint primary key, status text, note text);
  create table invoices (id bigint primary key, note text);
  create table refunds (id bigint primary key, note text);
  insert into products values (1, 'Mug', 12), (2, 'Teapot', 16);`;

/** A running pipeline, which the tests share. Each leaves it healthy, and uses rows and topics of its own. */
class Shop {
  node = new Waltide();
  payment = new Service();
  billing = new Service();

  /** @param {Postgres} postgres */
  constructor(postgres) {
    this.postgres = postgres;
  }

  /** @param {string} statements */
  sql(statements) {
    return this.postgres.sql('shop', statements);
  }

  async start() {
    await Promise.all([this.payment.start(), this.billing.start()]);
    await this.postgres.sql('postgres', 'create database shop; create database replica');
    await this.sql(SHOP);
    await this.node.start(
      this.node.pipeline(`
      sources:
        shop: {postgres: '${this.postgres.url('shop')}'}
      sinks:
        replica: {from: shop, postgres: '${this.postgres.url('replica')}'}
        payment: {from: shop.public.invoices, webhook: '${this.payment.url}', max_backoff: 1s}
        billing: {from: shop.public.refunds, webhook: '${this.billing.url}', dead_letter: {after: 300ms}}`),
    );
    for (const name of ['shop', 'replica', 'payment', 'billing']) await this.node.reach(name, 'streaming');
  }
}

/**
 * @typedef {{ start(...args: never[]): Promise<unknown>, stop(): Promise<void> }} Server
 * @type {Fixtures<
 *   { own: <T extends Server>(server: T) => T },
 *   { postgres: Postgres, shop: Shop },
 *   PlaywrightTestArgs
 * >}
 */
const fixtures = {
  postgres: [
    async ({}, use) => {
      const postgres = new Postgres();
      await postgres
        .start()
        .then(() => use(postgres))
        .finally(() => postgres.stop());
    },
    { scope: 'worker' },
  ],

  shop: [
    async ({ postgres }, use) => {
      const shop = new Shop(postgres);
      await shop
        .start()
        .then(() => use(shop))
        .finally(() => Promise.all([shop.node.stop(), shop.payment.stop(), shop.billing.stop()]));
    },
    { scope: 'worker' },
  ],

  /** Stops a test's own servers when it ends, and prints their logs if it has failed. */
  own: async ({}, use, info) => {
    /** @type {Server[]} */
    const servers = [];
    await use((server) => (servers.push(server), server));
    for (const server of servers) {
      if (info.status !== 'passed' && server instanceof Waltide) console.log(server.log);
      await server.stop();
    }
  },

  /** Every test also fails on a script error, a request to another origin, or an answer that is not as documented. */
  page: async ({ page }, use) => {
    /** @type {string[]} */
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
    page.on('console', (message) => {
      if (message.type() === 'error' && !message.text().startsWith('Failed to load')) faults.push(message.text());
    });
    page.on('request', (request) => {
      const foreign = !request.isNavigationRequest() && new URL(request.url()).origin !== new URL(page.url()).origin;
      if (foreign) faults.push(`the console asked for ${request.url()}`);
    });
    page.on('response', async (response) => {
      const [path, request, status] = [new URL(response.url()).pathname, response.request(), response.status()];
      if (path.startsWith('/console/') && status !== 200) faults.push(`${path} answered ${status}`);
      const body = path.startsWith('/v1') && (await response.text().catch(() => ''));
      const type = response.headers()['content-type'] ?? '';
      if (body)
        faults.push(...faultsOf({ method: request.method(), path, request: request.postData(), status, type, body }));
    });
    await use(page);
    expect([...new Set(faults)]).toEqual([]);
  },
};

export const test = base.extend(fixtures);
export { expect };

/** @param {Page | Locator} within @param {string} name */
export const button = (within, name) => within.getByRole('button', { name, exact: true });

/** @param {Page | Locator} within @param {string} name */
export const region = (within, name) => within.getByRole('region', { name, exact: true });

/**
 * The value of one of the figures at the top of a page.
 * @param {Page} page
 * @param {string} name
 */
export const figure = (page, name) => page.getByRole('group', { name, exact: true }).locator('strong');

/** @param {Page | Locator} within @param {string} name */
export const rows = (within, name) => within.getByRole('table', { name, exact: true }).locator('tbody tr');

/**
 * The state beside a page's title.
 * @param {Page} page
 */
export const state = (page) => page.locator('.title .badge');

/**
 * Confirms the open dialog, and waits until it has done its work.
 * @param {Page} page
 * @param {string} verb
 */
export async function agree(page, verb) {
  await button(page.getByRole('dialog'), verb).click();
  await expect(page.getByRole('dialog')).toHaveCount(0);
}
