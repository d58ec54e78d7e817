// What the tests of secured nodes and HTTPS endpoints need.

import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { reservePort, run } from './processes.js';

/** @import { Waltide } from './processes.js' */

const SECURE = fileURLToPath(new URL('../../../examples/cluster/secure', import.meta.url));

/** A cluster's secret, an authority, and a certificate for 127.0.0.1, made as the manual says. */
export class Keys {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'waltide-console-keys-'));

  async start() {
    await run(SECURE, [this.folder]);
    return this;
  }

  /** @param {'secret' | 'ca.pem' | 'cert.pem' | 'key.pem'} name */
  path(name) {
    return path.join(this.folder, name);
  }

  get secret() {
    return fs.readFileSync(this.path('secret'), 'utf8').trim();
  }

  /** For a server or a client of Node.js. */
  get tls() {
    const [ca, cert, key] = ['ca.pem', 'cert.pem', 'key.pem'].map((name) =>
      fs.readFileSync(path.join(this.folder, name)),
    );
    return { ca, cert, key };
  }

  /** For nodes, and for commands that log in as the built-in user. */
  get variables() {
    return {
      WALTIDE_TLS_CA: this.path('ca.pem'),
      WALTIDE_TLS_CERT: this.path('cert.pem'),
      WALTIDE_TLS_KEY: this.path('key.pem'),
      WALTIDE_SECRET_FILE: this.path('secret'),
      WALTIDE_PASSWORD_FILE: this.path('secret'),
    };
  }

  async stop() {
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Serves secured nodes under a prefix, and passes each request to the next one in turn. */
export class LoadBalancer {
  static PREFIX = '/tools/waltide';
  url = '';
  #server;

  /** @param {Keys} keys @param {Waltide[]} nodes */
  constructor(keys, nodes) {
    let turn = 0;
    this.#server = https.createServer(keys.tls, (request, response) => {
      const target = nodes[turn++ % nodes.length]?.url + (request.url ?? '').slice(LoadBalancer.PREFIX.length);
      const headers = { ...request.headers, 'x-forwarded-for': request.socket.remoteAddress };
      const passed = https.request(target, { method: request.method, headers, ca: keys.tls.ca }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      request.pipe(passed.on('error', () => response.destroy()));
    });
  }

  async start() {
    const port = await reservePort();
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    this.url = `https://127.0.0.1:${port}${LoadBalancer.PREFIX}/`;
  }

  async stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
