// The command line on a large snapshot, beside counting its objects. Needs GNU time, jq, and go-yq in YQ or on PATH.
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { stringify } from 'yaml';
import { heading, isWanted, row, usage } from './measure.js';
import { constraints, find, node } from './objects.js';

const [PODS_PER_NODE, PODS_PER_WORKLOAD] = [30, 30];
const AS_KUBECTL = { indentSeq: false, sortMapEntries: true, version: '1.1' } as const;

/** Every workload has a budget of each kind, and pods all over the cluster. */
export function writeSnapshot(file: string, nodes: number, namespaces: number): void {
  const [output, isYaml] = [openSync(file, 'w'), file.endsWith('.yaml')];
  let separator = isYaml ? 'apiVersion: v1\nitems:\n' : '{"apiVersion":"v1","kind":"List","items":[';
  const put = (text: string): void => {
    writeSync(output, separator + (isYaml ? stringify([JSON.parse(text)], AS_KUBECTL) : text));
    separator = isYaml ? '' : ',';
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
  writeSync(output, isYaml ? 'kind: List\n' : ']}');
  closeSync(output);
}

export function benchDrain(): void {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  const counters = { json: ['jq', 'length'], yaml: [process.env.YQ ?? 'yq', '.items | length'] };
  const times = ['jq or yq, s', 'One node, s', 'Every node, s', 'The peer, of one', 'The peer, of every'];
  heading(['Snapshot', 'MB', ...times, 'Memory, of the file']);
  try {
    for (const [title, format, nodes, namespaces] of [
      ['JSON, 15,000 pods', 'json', 500, 50],
      ['JSON, 150,000 pods', 'json', 5000, 500],
      ['JSON, 150,000 pods in one namespace', 'json', 5000, 1],
      ['YAML, 4,500 pods', 'yaml', 150, 15],
      ['YAML, 18,000 pods', 'yaml', 600, 60],
    ] as const) {
      if (!isWanted(title)) continue;
      const file = `${folder}/snapshot.${format}`;
      writeSnapshot(file, nodes, namespaces);
      const megabytes = statSync(file).size / 1e6;
      const [peer, one, every] = [
        usage([...counters[format], file]),
        usage(['dist/podballast', 'drain', 'worker-2', '-f', file]),
        usage(['dist/podballast', 'drain', '-f', file]),
      ];
      const memory = (Math.max(one.megabytes, every.megabytes) / megabytes).toFixed(2);
      const ratios = [one, every].map(({ elapsed }) => (peer.elapsed / elapsed).toFixed(1));
      row([title, megabytes.toFixed(0), peer.elapsed, one.elapsed, every.elapsed, ...ratios, memory]);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
