// Holds the node's answers against docs/reference/openapi.yaml.

import fs from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import YAML from 'yaml';

export const specText = fs.readFileSync(new URL('../../../docs/reference/openapi.yaml', import.meta.url), 'utf8');

/**
 * Clients must allow for new fields, but here one that the file lacks is a fault.
 * @param {string} _
 * @param {any} part
 */
const closed = (_, part) => (part?.properties && part.type ? { additionalProperties: false, ...part } : part);

export const spec = JSON.parse(JSON.stringify(YAML.parse(specText, { maxAliasCount: -1 })), closed);

const ajv = new Ajv2020({ strict: false, allErrors: true }).addSchema(spec, 'api');

/** @param {string[]} path To a schema in the file. @param {string} text @returns {string[]} */
function faultsAgainst(path, text) {
  const pointer = path.map((part) => encodeURIComponent(part.replaceAll('/', '~1'))).join('/');
  const validate = ajv.getSchema(`api#/${pointer}/content/application~1json/schema`);
  if (!validate) return ['is not described as JSON'];
  validate(JSON.parse(text));
  return (validate.errors ?? []).map(
    (error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
}

/**
 * What is wrong with one exchange.
 * @param {{ method: string, path: string, request?: string | null, status: number, type: string, body: string }} _
 */
export function faultsOf({ method, path, request, status, type, body }) {
  const at = ['paths', path, method.toLowerCase()];
  const responses = spec.paths[path]?.[method.toLowerCase()]?.responses;
  const listed = responses?.[status];
  const where = listed ? [...at, 'responses', `${status}`] : ['components', 'responses', 'Error'];
  const faults = [];
  if (!responses) faults.push('is no route');
  else if (type.startsWith('application/json')) faults.push(...faultsAgainst(where, body));
  else if (!listed?.content[type.split(';')[0] ?? '']) faults.push(`is not described as ${type}`);
  if (request && status === 200) faults.push(...faultsAgainst([...at, 'requestBody'], request));
  return [...new Set(faults)].map((fault) => `docs/reference/openapi.yaml: ${method} ${path}, ${status}: ${fault}`);
}
