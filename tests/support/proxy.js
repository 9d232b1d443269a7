// Stands between a replica and the API server, and breaks or silences its requests.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';

export async function proxy({ folder }) {
  const [cert, key, ca] = ['tls.crt', 'tls.key', 'ca.crt'].map((file) => readFileSync(`${folder}/${file}`));
  const upstream = JSON.parse(readFileSync(`${folder}/kubeconfig`, 'utf8')).clusters[0].cluster.server;
  const [open, requests] = [new Set(), []];
  let refused, silenced, stalled;
  const server = https.createServer({ cert, key, keepAliveTimeout: 0 }, (request, response) => {
    const { method, url, headers } = request;
    requests.push(`${method} ${url}`);
    if (refused?.test(`${method} ${url}`)) return response.writeHead(503).end();
    if (stalled?.test(`${method} ${url}`)) return;
    const isSilent = () => url.includes('watch=true') && silenced?.test(url);
    const onward = https.request(upstream + url, { method, headers, ca }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('data', (bytes) => isSilent() || response.write(bytes)).on('end', () => isSilent() || response.end());
      answer.on('error', () => response.destroy());
    });
    const stream = { line: `${method} ${url}`, response };
    open.add(stream);
    response.on('close', () => open.delete(stream) && onward.destroy());
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    server: `https://127.0.0.1:${server.address().port}`,
    /** Each as `METHOD URL`. */
    requests,
    /** Ends the requests whose `METHOD URL` matches, and fails later ones. */
    refuse(pattern) {
      refused = pattern;
      for (const { line, response } of open) if (pattern.test(line)) response.destroy();
    },
    /** The watches of a resource stay open and bring nothing, later ones too. */
    silence: (resource) => (silenced = new RegExp(`/${resource}\\?`)),
    /** Requests whose `METHOD URL` matches get no answer. */
    stall: (pattern) => (stalled = pattern),
    heal: () => (refused = silenced = stalled = undefined),
    close: () => server.close().closeAllConnections(),
  };
}
