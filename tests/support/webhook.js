// Installs the chart on a loopback control plane, and runs its replicas as processes under its RBAC and arguments.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { parseAllDocuments } from 'yaml';
import { freePorts, run, stop, tether, until } from './control-plane.js';
import { needing, root } from './module.js';

export const withHelm = needing('kube-apiserver', 'etcd', 'kubectl', 'helm');
export const podballast = (...args) => run(`${root}dist/podballast`, args);
export const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1';

export function render(values = {}) {
  const { status, stdout, stderr } = spawnSync(
    'helm',
    ['template', 'podballast', `${root}host/chart`, '--namespace=podballast', '--values=-'],
    { input: JSON.stringify(values), encoding: 'utf8' },
  );
  assert.equal(status, 0, stderr);
  return objectsIn(stdout);
}

export const objectsIn = (yaml) =>
  parseAllDocuments(yaml)
    .map((document) => document.toJS())
    .filter(Boolean);

const SERVICE = 'podballast.podballast.svc';

/** Writes NAME.crt and NAME.key, signed by the control plane's authority. */
export async function issue(folder, name, ...extensions) {
  const args = `req -x509 -newkey rsa:2048 -nodes -subj /CN=${name} -CA ca.crt -CAkey ca.key -keyout ${name}.key -out ${name}.crt`;
  const added = ['basicConstraints=CA:FALSE', ...extensions].flatMap((extension) => ['-addext', extension]);
  assert.equal((await run('openssl', [...args.split(' '), ...added], { cwd: folder })).status, 0);
}

/** Stands in for the Service, and sends each request to the next ready replica, which is harder on them. */
async function balancer(folder, replicas) {
  const [cert, key, ca] = ['service.crt', 'service.key', 'ca.crt'].map((file) => readFileSync(`${folder}/${file}`));
  const agent = new https.Agent({ ca, keepAlive: true });
  let turn = 0;
  const server = https.createServer({ cert, key, keepAliveTimeout: 0 }, async (request, response) => {
    const [body, ready] = [await buffer(request), replicas.filter(({ isReady }) => isReady)];
    if (ready.length === 0) return response.destroy();
    https
      .request(`${ready[turn++ % ready.length].url}${request.url}`, { method: 'POST', agent }, (answer) =>
        answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers)),
      )
      .on('error', () => response.destroy())
      .end(body);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server;
}

/** Runs the real helm, with its files in the control plane's folder, and resolves to what it printed. */
export async function helm({ folder }, ...args) {
  const homes = ['CACHE', 'CONFIG', 'DATA'].map((name) => [`HELM_${name}_HOME`, `${folder}/helm`]);
  const { status, stdout, stderr } = await run('helm', args, { env: { ...process.env, ...Object.fromEntries(homes) } });
  if (status !== 0) throw new Error(stderr);
  return stdout;
}

/**
 * With `direct`, the API server calls the one replica itself. With `ownCertificate`, that makes its certificate. With
 * `isReleased`, helm has installed the chart already.
 */
export async function install(
  cluster,
  values = {},
  { ownCertificate = false, direct = ownCertificate, isReleased = false } = {},
) {
  const { folder } = cluster;
  const replicas = [];
  await issue(folder, 'service', `subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:${SERVICE}`);
  const service = await balancer(folder, replicas);
  const port = direct ? await freePorts(2) : service.address().port;
  const released = (part) => helm(cluster, 'get', part, '-n', 'podballast', 'podballast');
  const objects = isReleased
    ? objectsIn((await released('manifest')) + (await released('hooks')))
    : render({ installCRDs: true, ...values });
  const find = (kind) => objects.find((object) => object.kind === kind);
  const configurations = objects.filter(({ webhooks }) => webhooks);
  for (const webhook of configurations.flatMap(({ webhooks }) => webhooks)) {
    const caBundle = ownCertificate ? undefined : readFileSync(`${folder}/ca.crt`).toString('base64');
    webhook.clientConfig = { service: { ...webhook.clientConfig.service, port }, caBundle };
  }
  // There is no network for Services, but the API server follows an ExternalName.
  find('Service').spec = { type: 'ExternalName', externalName: 'localhost' };
  await cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'podballast' } });
  async function apply() {
    if (!isReleased) return cluster.apply(...objects.filter(({ kind }) => kind !== 'Job'));
    // Only fields that the chart leaves out are set, so that they stay out of helm's way.
    const patch = async (kind, body) =>
      assert.equal(
        (await cluster.kubectl(['patch', '-n', 'podballast', kind, 'podballast', '-p', JSON.stringify(body)])).stderr,
        '',
      );
    await patch('service', { spec: find('Service').spec });
    for (const { kind, webhooks } of configurations) {
      const called = webhooks.map(({ name, clientConfig: { caBundle } }) => ({
        name,
        clientConfig: { service: { port }, caBundle },
      }));
      await patch(kind, { webhooks: called });
    }
  }
  await apply();
  const kubeconfig = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
  const token = await cluster.kubectl(['create', 'token', '-n', 'podballast', 'podballast', '--duration=3h']);
  kubeconfig.users[0].user.token = token.stdout.trim();
  writeFileSync(`${folder}/podballast.kubeconfig`, JSON.stringify(kubeconfig));
  for (const [file, text] of Object.entries(find('ConfigMap').data)) writeFileSync(`${folder}/${file}`, text);
  const env = { ...process.env, KUBECONFIG: `${folder}/podballast.kubeconfig` };
  function through(server) {
    const clusters = [{ ...kubeconfig.clusters[0], cluster: { ...kubeconfig.clusters[0].cluster, server } }];
    writeFileSync(`${folder}/proxied.kubeconfig`, JSON.stringify({ ...kubeconfig, clusters }));
    return `${folder}/proxied.kubeconfig`;
  }
  const argsOf = (kind) => find(kind).spec.template.spec.containers[0].args;

  /** With `server`, the replica reaches the API server through that address. */
  async function start({ server } = {}) {
    const own = direct ? port : await freePorts(2);
    const local = {
      '--listen': `--listen=127.0.0.1:${own}`,
      '--health-listen': `--health-listen=127.0.0.1:${own + 1}`,
      '--settings': '--settings=settings.json',
      '--tls-secret': ownCertificate ? '--tls-secret=podballast' : '--tls-cert=service.crt',
      '--tls-host': ownCertificate ? `--tls-host=${SERVICE}` : '--tls-key=service.key',
      '--client-ca': '--client-ca=client-ca.crt',
    };
    const args = argsOf('Deployment').map((arg) => local[arg.split('=')[0]] ?? arg);
    const logFile = `${folder}/podballast-${own}.log`;
    const child = spawn(`${root}dist/podballast`, [...args, '--shutdown-delay=1'], {
      cwd: folder,
      env: server ? { ...env, KUBECONFIG: through(server) } : env,
      stdio: ['ignore', 'inherit', openSync(logFile, 'w')],
    });
    tether(child, 'SIGKILL');
    const get = (path) => fetch(`http://127.0.0.1:${own + 1}${path}`).catch(() => ({}));
    const replica = {
      child,
      get,
      health: `http://127.0.0.1:${own + 1}/healthz`,
      url: `https://localhost:${own}`,
      log: () => readFileSync(logFile, 'utf8').split('\n').filter(Boolean).map(JSON.parse),
      /** The sum of the series that start with `series`. */
      async metric(series) {
        const lines = (await (await get('/metrics')).text()).split('\n');
        const chosen = lines.filter((line) => line.startsWith(`podballast_${series}`));
        return chosen.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
      },
      async stop() {
        replica.isReady = false;
        await stop(child);
      },
    };
    child.once('exit', () => (replica.isReady = false));
    replicas.push(replica);
    await until('podballast', async () => {
      assert.equal(child.exitCode, null, readFileSync(logFile, 'utf8'));
      return (await get('/readyz')).ok;
    });
    await cluster.kubectl(['wait', '--for', 'condition=Established', 'crd', '--all']);
    return Object.assign(replica, { isReady: true });
  }

  const running = () => replicas.filter(({ isReady }) => isReady);
  async function reached(kind = 'validating', webhook = 'disruption') {
    const { webhooks } = await cluster.must('GET', `${CONFIGURATIONS}/${kind}webhookconfigurations/podballast`);
    const { rules, namespaceSelector } = webhooks.find(({ name }) => name.startsWith(`${webhook}.`));
    return rules ? namespaceSelector.matchExpressions.find(({ operator }) => operator === 'In').values : [];
  }
  return {
    start,
    apply,
    running,
    reached,
    /** The path that the API server calls now, with its secret. */
    async path(kind = 'validating') {
      const { webhooks } = await cluster.must('GET', `${CONFIGURATIONS}/${kind}webhookconfigurations/podballast`);
      return webhooks[0].clientConfig.service.path;
    },
    leader: () =>
      until('a leader', async () => {
        for (const replica of running()) if (await replica.metric('leader')) return replica;
      }),
    /** Waits until the API server asks about a namespace's pods. */
    async guards(namespace) {
      await until(`the rules to reach ${namespace}`, async () => (await reached()).includes(namespace));
      await new Promise((resolve) => setTimeout(resolve, 300));
    },
    stopAll: () => Promise.all(running().map((replica) => replica.stop())),
    runHook: () => assert.equal(spawnSync(`${root}dist/podballast`, argsOf('Job'), { env }).status, 0),
    /** Runs the chart's pre-delete hook, unless helm is to. */
    async uninstall() {
      if (find('Job') && !isReleased) this.runHook();
      await this.stopAll();
      service.close().closeAllConnections();
    },
  };
}
