// Completes the fields of budgets and spreads, from the indentation around the cursor.
import {
  acceptCompletion,
  autocompletion,
  moveCompletionSelection,
  snippetCompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from '@codemirror/autocomplete';
import { keymap, type EditorView } from '@codemirror/view';

/** A field's own fields, or its values. */
interface Shape {
  [field: string]: Shape | string[];
}

const any: string[] = [];
const requirement: Shape = { key: any, operator: ['In', 'NotIn', 'Exists', 'DoesNotExist'], values: any };
const selector: Shape = { matchLabels: any, matchExpressions: requirement };
const nodeTerm: Shape = { matchExpressions: requirement, matchFields: requirement };
const targetRef: Shape = {
  apiVersion: ['apps/v1', 'apps.kruise.io/v1alpha1', 'batch/v1'],
  kind: ['Deployment', 'StatefulSet', 'ReplicaSet', 'CloneSet', 'Job'],
  name: any,
};
const limits: Shape = { selector, maxUnavailable: any, minAvailable: any };
const specs: Record<string, Shape> = {
  PodDisruptionBudget: { ...limits, unhealthyPodEvictionPolicy: ['IfHealthyBudget', 'AlwaysAllow'] },
  PodUnavailableBudget: {
    ...limits,
    targetRef,
    protectOperations: ['DELETE', 'EVICT', 'UPDATE', 'RESIZE'],
    protectTotalReplicas: any,
    ignoredPodSelector: selector,
  },
  WorkloadSpread: {
    targetRef,
    targetFilter: { selector, replicasPathList: any },
    scheduleStrategy: { type: ['Fixed', 'Adaptive'], adaptive: { rescheduleCriticalSeconds: any } },
    subsets: {
      name: any,
      maxReplicas: any,
      requiredNodeSelectorTerm: nodeTerm,
      preferredNodeSelectorTerms: { weight: any, preference: nodeTerm },
      tolerations: {
        key: any,
        operator: ['Equal', 'Exists'],
        value: any,
        effect: ['NoSchedule', 'PreferNoSchedule', 'NoExecute'],
      },
      patch: { metadata: { labels: any, annotations: any }, spec: any },
    },
  },
};

const target = '  targetRef: { apiVersion: apps/v1, kind: Deployment, name: ${web} }';
const snippets: Completion[] = [
  ['policy.kruise.io/v1alpha1', 'PodUnavailableBudget', `${target}\n  maxUnavailable: 1`],
  ['policy/v1', 'PodDisruptionBudget', '  selector:\n    matchLabels: { app: ${web} }\n  maxUnavailable: 1'],
  [
    'apps.kruise.io/v1alpha1',
    'WorkloadSpread',
    `${target}\n  subsets:\n    - name: first\n      maxReplicas: 2\n    - name: rest`,
  ],
].map(([apiVersion, kind = '', spec = '']) => {
  const text = `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { namespace: \${shop}, name: \${web} }\nspec:\n${spec}\n`;
  return snippetCompletion(text, { label: kind, detail: 'a new object', type: 'class' });
});

const WORD_START = /^[\w./-]*/;
const ENTRY = /^([ -]*)([\w./-]*)(:?)\s*(.*)$/;

/** The kind of the object around a line, and the keys that lead to it from that object's root. */
function surroundings(
  { state: { doc } }: CompletionContext,
  line: number,
  column: number,
): { kind?: string; path: string[] } {
  const path: string[] = [];
  for (let number = line - 1; number > Math.max(0, line - 500) && !doc.line(number).text.startsWith('---'); number--) {
    const [, indent = '', key = '', colon, value = ''] = ENTRY.exec(doc.line(number).text) ?? [];
    if (colon && key === 'kind' && indent.length === column && Object.hasOwn(specs, value))
      return { kind: value, path };
    if (colon && indent.length < column) {
      column = indent.length;
      path.unshift(key);
    }
  }
  return { path };
}

const annotations: Record<string, Shape> = {
  PodUnavailableBudget: {
    'podballast.dev/budget-per': ['owner', 'label:'],
    'podballast.dev/one-at-a-time': ['topology.kubernetes.io/zone'],
    'podballast.dev/unready-pods': ['Allow', 'IfBudgetMet', 'Charge'],
    'podballast.dev/surge': ['"true"'],
  },
  PodDisruptionBudget: { 'podballast.dev/protect': ['DELETE', 'EVICT'], 'podballast.dev/surge': ['"true"'] },
  WorkloadSpread: { 'podballast.dev/fill': ['Ordered', 'Even'], 'podballast.dev/min-replicas': any },
};

/** Replaces the whole word around the cursor. A field gets its colon, unless the line has one. */
function replacing(label: string, type: 'enum' | 'property'): Completion {
  const apply = (view: EditorView, _: Completion, from: number, cursor: number): void => {
    const rest = view.state.sliceDoc(cursor, view.state.doc.lineAt(cursor).to);
    const after = rest.replace(WORD_START, '');
    const insert = type === 'property' && !after.trimStart().startsWith(':') ? `${label}: ` : label;
    const changes = { from, to: cursor + rest.length - after.length, insert };
    view.dispatch({ changes, selection: { anchor: from + insert.length }, userEvent: 'input.complete' });
  };
  return { label, type, apply };
}

function complete(context: CompletionContext): CompletionResult | null {
  const line = context.state.doc.lineAt(context.pos);
  const word = context.matchBefore(/[\w./-]*/);
  const [, indent = '', key = '', colon, value = ''] = ENTRY.exec(line.text.slice(0, context.pos - line.from)) ?? [];
  if (!word || (word.from === word.to && !context.explicit)) return null;
  // Inside braces, quotes or a comment, the indentation does not say what belongs at the cursor.
  if (value.replace(/^\[([\w ]*,)* */, '') !== (colon ? word.text : '')) return null;
  const { kind, path } = surroundings(context, line.number, indent.length);
  const root: Shape = {
    apiVersion: any,
    kind: Object.keys(specs),
    metadata: { name: any, namespace: any, labels: any, annotations: annotations[kind ?? ''] ?? any },
    spec: specs[kind ?? ''] ?? any,
  };
  const shape = [...path, ...(colon ? [key] : [])].reduce<Shape | string[]>(
    (shape, field) => (Array.isArray(shape) ? any : (shape[field] ?? any)),
    root,
  );
  const values = Array.isArray(shape) && (colon || indent.includes('-')) ? shape : [];
  const fields = Array.isArray(shape) || colon ? [] : Object.keys(shape);
  const startsObject = !kind && line.text.trimEnd() === word.text;
  return {
    // The dash of a list's item is no part of the word.
    from: Math.max(word.from, line.from + indent.length),
    options: [
      ...(startsObject ? snippets : []),
      ...values.map((label) => replacing(label, 'enum')),
      ...fields.map((label) => replacing(label, 'property')),
    ],
    validFor: /^[\w./-]*$/,
  };
}

/** Nothing is chosen until an arrow key chooses it, so Enter starts a new line. Tab takes the first that is offered. */
export const completion = [
  autocompletion({ override: [complete], icons: false, selectOnOpen: false }),
  keymap.of([
    {
      key: 'Tab',
      run: (view) => acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view)),
    },
  ]),
];
