// A minimal client for the control plane that `up` starts. It talks to loopback only.
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { createInterface } from 'node:readline';

const config = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
const { server, 'certificate-authority': caFile } = config.clusters[0].cluster;
if (new URL(server).hostname !== '127.0.0.1') throw new Error(`${server} is not on loopback`);
const agent = new https.Agent({ ca: readFileSync(caFile), keepAlive: true, maxSockets: 256 });
const authorization = `Bearer ${config.users[0].user.token}`;

function send(method, path, body) {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const text = body === undefined ? '' : JSON.stringify(body);
  const headers = { authorization, 'content-type': type, 'content-length': Buffer.byteLength(text) };
  return new Promise((resolve, reject) => {
    https
      .request(server + path, { method, agent, headers }, resolve)
      .on('error', reject)
      .end(text);
  });
}

/** Resolves to `{ code, body }`, whatever the status code. */
export async function call(method, path, body) {
  const response = await send(method, path, body);
  const chunks = [];
  for await (const chunk of response) chunks.push(chunk);
  return { code: response.statusCode, body: JSON.parse(Buffer.concat(chunks)) };
}

/** Resolves to the body, and throws unless the call succeeded. */
export async function must(method, path, body) {
  const reply = await call(method, path, body);
  if (reply.code >= 300) throw new Error(`${method} ${path}: ${reply.code} ${reply.body.message}`);
  return reply.body;
}

/** Yields every object now at `path`, then every change, until the server ends the watch. */
export async function* watch(path) {
  const input = await send('GET', `${path}?watch=1`);
  const lines = createInterface({ input });
  input.on('close', () => lines.close());
  for await (const line of lines) yield JSON.parse(line);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
