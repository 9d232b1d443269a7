// Sends AdmissionReviews straight to a webhook on loopback, as the API server would.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { json } from 'node:stream/consumers';

/** Returns a function from the varying part of a pod request to the webhook's response. */
export function reviewer(url, caFile) {
  if (!['127.0.0.1', 'localhost'].includes(new URL(url).hostname)) throw new Error(`${url} is not on loopback`);
  const agent = new https.Agent({ ca: readFileSync(caFile), keepAlive: true });
  const common = {
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    userInfo: { username: 'admin', groups: ['system:masters'] },
    dryRun: false,
  };
  return async (request) => {
    const body = JSON.stringify({
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      request: { uid: randomUUID(), ...common, ...request },
    });
    const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) };
    const reply = await new Promise((resolve, reject) =>
      https.request(url, { method: 'POST', agent, headers }, resolve).on('error', reject).end(body),
    );
    return (await json(reply)).response;
  };
}

const options = (kind) => ({ apiVersion: 'meta.k8s.io/v1', kind });

export const eviction = ({ metadata: { namespace, name } }) => ({
  namespace,
  name,
  operation: 'CREATE',
  subResource: 'eviction',
  options: options('CreateOptions'),
  kind: { group: 'policy', version: 'v1', kind: 'Eviction' },
  object: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } },
});

export const deletion = (pod) => ({
  namespace: pod.metadata.namespace,
  name: pod.metadata.name,
  operation: 'DELETE',
  options: options('DeleteOptions'),
  oldObject: { apiVersion: 'v1', kind: 'Pod', ...pod },
});

export function creation({ metadata: { namespace, name, uid }, spec: { template } }) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid, controller: true }];
  const metadata = { ...template.metadata, namespace, generateName: `${name}-`, ownerReferences };
  return {
    namespace,
    operation: 'CREATE',
    options: options('CreateOptions'),
    object: { apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec },
  };
}
