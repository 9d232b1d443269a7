// The command line on a large snapshot, beside `jq length` on the same file. Needs jq and GNU time.
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { heading, isWanted, row, usage } from './measure.js';
import { constraints, find, node } from './objects.js';

const [PODS_PER_NODE, PODS_PER_WORKLOAD] = [30, 30];

/** Every workload has a budget of each kind, and pods all over the cluster. */
export function writeSnapshot(file: string, nodes: number, namespaces: number): void {
  const output = openSync(file, 'w');
  let separator = '{"apiVersion":"v1","kind":"List","items":[';
  const put = (text: string): void => {
    writeSync(output, separator + text);
    separator = ',';
  };
  const model = (kind: string, prefix: string, spec?: object): string => {
    const object = find(kind, prefix);
    Object.assign(object.spec, spec);
    // kubectl leaves these out.
    delete object.metadata.managedFields;
    return JSON.stringify(object);
  };
  for (let index = 0; index < nodes; index++) put(JSON.stringify(node(index)));
  const { name } = find('Pod', 'web').metadata;
  const pods = [0, 1, 2, 3, 4, 5].map((workload) =>
    model('Pod', 'web', { nodeName: 'NODE', ...constraints(workload, 'web') }).replace(name, 'web-POD'),
  );
  const others = [
    model('Deployment', 'web', { replicas: PODS_PER_WORKLOAD }),
    model('ReplicaSet', 'web', { replicas: PODS_PER_WORKLOAD }),
    model('PodUnavailableBudget', 'web'),
    model('PodDisruptionBudget', 'cache', { minAvailable: '80%' }).replaceAll('"cache"', '"web"'),
  ];
  for (let workload = 0; workload < (nodes * PODS_PER_NODE) / PODS_PER_WORKLOAD; workload++) {
    const renamed = (text: string): string =>
      text.replaceAll('"web', `"web${workload}`).replaceAll('"shop"', `"shop-${workload % namespaces}"`);
    others.map(renamed).forEach(put);
    const own = renamed(pods[workload % pods.length] ?? '');
    for (let index = 0; index < PODS_PER_WORKLOAD; index++) {
      put(
        own
          .replace('POD"', `${index}"`)
          .replaceAll(/kube-api-access-\w+/g, `kube-api-access-${index}`)
          .replace('NODE', `worker-${((workload * PODS_PER_WORKLOAD + index) * 7919) % nodes}`),
      );
    }
  }
  writeSync(output, ']}');
  closeSync(output);
}

export function benchDrain(): void {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  const file = `${folder}/snapshot.json`;
  const times = ['`jq length`, s', 'One node, s', 'Every node, s', 'jq, of one', 'jq, of every'];
  heading(['Snapshot', 'MB', ...times, 'Memory, of the file']);
  try {
    for (const [title, nodes, namespaces] of [
      ['500 nodes, 15,000 pods', 500, 50],
      ['5,000 nodes, 150,000 pods', 5000, 500],
      ['the same in one namespace', 5000, 1],
    ] as const) {
      if (!isWanted(title)) continue;
      writeSnapshot(file, nodes, namespaces);
      const megabytes = statSync(file).size / 1e6;
      const [jq, one, every] = [
        usage(['jq', 'length', file]),
        usage(['dist/podballast', 'drain', 'worker-2', '-f', file]),
        usage(['dist/podballast', 'drain', '-f', file]),
      ];
      const memory = (Math.max(one.megabytes, every.megabytes) / megabytes).toFixed(2);
      const ratios = [one, every].map(({ seconds }) => (jq.seconds / seconds).toFixed(1));
      row([title, megabytes.toFixed(0), jq.seconds, one.seconds, every.seconds, ...ratios, memory]);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
