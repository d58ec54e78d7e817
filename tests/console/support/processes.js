// The real servers that the tests run against, each on a free port of 127.0.0.1 and in a folder of its own.

import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

/**
 * @import { ChildProcess, ExecFileOptions } from 'node:child_process'
 * @import { Keys } from './security.js'
 */

export const WALTIDE = process.env.WALTIDE ?? fileURLToPath(new URL('../../../build/release/waltide', import.meta.url));
const TIMEOUT_MS = 90_000;

/** @param {string} name */
export function findProgram(name) {
  const found = process.env.PATH?.split(':')
    .map((folder) => path.join(folder, name))
    .find(fs.existsSync);
  if (!found) throw new Error(`${name} is not on the PATH; scripts/test installs it`);
  return found;
}

/**
 * Polls until `look` gives something truthy without throwing.
 * @param {string} what
 * @param {() => unknown} look
 */
export async function until(what, look) {
  let last = '';
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(50)) {
    try {
      if (await look()) return;
    } catch (thrown) {
      last = String(thrown);
    }
  }
  throw new Error(`gave up waiting until ${what} ${last}`);
}

/**
 * @param {string} program @param {string[]} args @param {string | Buffer} [input] @param {ExecFileOptions} [options]
 * @returns {Promise<string>}
 */
export const run = (program, args, input, options = {}) =>
  new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, output) =>
      error ? reject(error) : resolve(String(output).trim()),
    );
    child.stdin?.on('error', reject).end(input);
  });

/** @param {net.Server} server @param {net.ListenOptions} where */
const listen = (server, where) =>
  once(server.listen(where), 'listening').then(
    () => true,
    () => false,
  );

/**
 * A free port, below those that the C++ tests and the kernel hand out. Listening on it at another loopback address
 * claims it until this process ends. An abstract socket cannot, since Node.js 18 takes all their names for one.
 */
export async function reservePort() {
  for (;;) {
    const port = randomInt(10_100, 12_000);
    if (!(await listen(net.createServer().unref(), { host: '127.0.0.2', port }))) continue;
    const probe = net.createServer();
    if (!(await listen(probe, { host: '127.0.0.1', port }))) continue;
    await once(probe.close(), 'close');
    return port;
  }
}

/** @param {ChildProcess | undefined} child @param {NodeJS.Signals} signal */
async function end(child, signal) {
  if (!child || child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, 'exit');
}

export class Postgres {
  #folder = fs.mkdtempSync(path.join(os.tmpdir(), 'waltide-console-postgres-'));
  #programs =
    process.env.PG_BIN ?? `/usr/lib/postgresql/${Math.max(...fs.readdirSync('/usr/lib/postgresql').map(Number))}/bin`;
  #port = 0;
  /** @type {ChildProcess | undefined} */
  #child;

  async start() {
    /** @param {string} flag */
    const id = (flag) => Number(execFileSync('id', [flag, 'postgres']));
    // PostgreSQL refuses to run as root.
    const user = process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
    if (user) fs.chownSync(this.#folder, user.uid, user.gid);
    const options = { ...user, cwd: this.#folder };
    const setup = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
    await run(`${this.#programs}/initdb`, setup, undefined, options);
    this.#port = await reservePort();
    const flags = ['-D', 'data', '-h', '127.0.0.1', '-p', `${this.#port}`, '-k', '', '-F', '--wal_level=logical'];
    this.#child = spawn(`${this.#programs}/postgres`, flags, { ...options, stdio: 'ignore' });
    await until('PostgreSQL answers', () => this.sql('postgres', 'select 1'));
  }

  /** @param {string} database */
  url(database) {
    return `postgresql://postgres@127.0.0.1:${this.#port}/${database}`;
  }

  /**
   * Each statement commits by itself.
   * @param {string} database
   * @param {string} statements
   */
  sql(database, statements) {
    return run(`${this.#programs}/psql`, ['-XAtq', '-v', 'ON_ERROR_STOP=1', this.url(database)], statements);
  }

  async stop() {
    await end(this.#child, 'SIGQUIT');
    fs.rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export class Redis {
  #port = 0;
  /** @type {ChildProcess | undefined} */
  #child;

  async start() {
    this.#port = await reservePort();
    const flags = ['--bind', '127.0.0.1', '--port', `${this.#port}`, '--save', ''];
    this.#child = spawn(findProgram('redis-server'), flags, { stdio: 'ignore' });
    await until('Redis answers', () => this.call('ping'));
  }

  get url() {
    return `redis://127.0.0.1:${this.#port}`;
  }

  /** @param {string[]} command */
  call(...command) {
    return run(findProgram('redis-cli'), ['-u', this.url, ...command]);
  }

  stop() {
    return end(this.#child, 'SIGKILL');
  }
}

/** One `waltide run` or `waltide serve`, which keeps its folder and its ports across restarts. */
export class Waltide {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'waltide-console-'));
  log = '';
  url = '';
  brokers = '';
  /** @type {string[]} */
  #args = [];
  /** @type {ChildProcess | undefined} */
  #child;
  #keys;

  /** @param {Keys} [keys] With them it has TLS and authentication. */
  constructor(keys) {
    this.#keys = keys;
  }

  get #environment() {
    return { ...process.env, ...this.#keys?.variables };
  }

  /**
   * Writes the pipeline "store", and gives the arguments that run it.
   * @param {string} text
   */
  pipeline(text) {
    fs.writeFileSync(path.join(this.folder, 'store.yaml'), text);
    return ['run', 'store.yaml'];
  }

  /** @param {string[]} args */
  async start(args = this.#args) {
    this.#args = args;
    this.url ||= `${this.#keys ? 'https' : 'http'}://127.0.0.1:${await reservePort()}`;
    this.brokers ||= `127.0.0.1:${await reservePort()}`;
    const flags = ['--http', new URL(this.url).host, ...(args.includes('--brokers') ? [] : ['--listen', this.brokers])];
    this.#child = spawn(WALTIDE, [...args, ...flags], {
      cwd: this.folder,
      env: this.#environment,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.#child.stderr?.on('data', (text) => (this.log += text));
    await until(
      'the node is ready',
      async () => this.#child?.exitCode !== null || (await this.get('/readyz')).status === 200,
    );
    if (this.#child.exitCode !== null) throw new Error(`the node exited:\n${this.log}`);
  }

  /**
   * Asks as a script would, by default as the built-in user.
   * @param {string} route
   * @param {Record<string, string>} [headers] In place of that login.
   */
  async get(route, headers) {
    const login = this.#keys && { ca: this.#keys.tls.ca, auth: headers ? undefined : `waltide:${this.#keys.secret}` };
    const request = (this.#keys ? https : http).get(this.url + route, { headers, ...login });
    const [response] = /** @type {[http.IncomingMessage]} */ (await once(request, 'response'));
    return { status: response.statusCode, headers: response.headers, body: await readText(response) };
  }

  /**
   * Runs a command that takes --server against this node, and gives what it prints.
   * @param {...string} args
   */
  command(...args) {
    return run(WALTIDE, [...args, '--server', this.url], undefined, { cwd: this.folder, env: this.#environment });
  }

  /**
   * The entry of a source or sink in /v1/status.
   * @param {string} name
   */
  async status(name) {
    const { sources, sinks } = JSON.parse((await this.get('/v1/status')).body);
    return [...sources, ...sinks].find((entry) => entry.name === name);
  }

  /** @param {string} name @param {string} state */
  reach(name, state) {
    return until(`${name} is ${state}`, async () => (await this.status(name)).state === state);
  }

  /** @param {string} name @param {number} partitions */
  createTopic(name, partitions, replicas = 1) {
    const flags = ['--partitions', `${partitions}`, '--replicas', `${replicas}`, '--brokers', this.brokers];
    return run(WALTIDE, ['topic', 'create', name, ...flags], undefined, { env: this.#environment });
  }

  /**
   * Writes a record for each line.
   * @param {string} topic
   * @param {string | Buffer} lines
   * @param {string[]} flags kcat's.
   */
  produce(topic, lines, flags = []) {
    return run('kcat', ['-P', '-b', this.brokers, '-t', topic, ...flags], lines);
  }

  kill() {
    return end(this.#child, 'SIGKILL');
  }

  async stop() {
    await this.kill();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}

/** A web server that stands for a user's service, or for another site. */
export class Service {
  url = '';
  status = 200;
  reply = '';
  /**
   * The bodies of the requests that it answered with 200.
   * @type {string[]}
   */
  accepted = [];
  #scheme;
  #server;

  /** @param {Keys} [keys] With them it serves HTTPS. */
  constructor(keys) {
    /** @param {http.IncomingMessage} request @param {http.ServerResponse} response */
    const serve = async (request, response) => {
      const body = [];
      for await (const chunk of request) body.push(chunk);
      if (this.status === 200) this.accepted.push(Buffer.concat(body).toString());
      response.writeHead(this.status, { 'Content-Type': 'text/html' }).end(this.reply);
    };
    this.#scheme = keys ? 'https' : 'http';
    this.#server = keys ? https.createServer(keys.tls, serve) : http.createServer(serve);
  }

  async start() {
    const port = await reservePort();
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    this.url = `${this.#scheme}://127.0.0.1:${port}/`;
  }

  async stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
