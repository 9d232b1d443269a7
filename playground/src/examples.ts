export interface Example {
  title: string;
  text: string;
}

const files = import.meta.glob<string>('../../examples/clusters/*.yaml', {
  query: '?raw',
  import: 'default',
  eager: true,
});

/** An example's first comment is its title, and its second what to try. */
export const examples: Example[] = Object.values(files).map((text) => ({
  title: text.slice(2, text.indexOf('\n')),
  text,
}));

export function hintOf(text: string | undefined): string | undefined {
  const [title, hint] = text?.split('\n', 2) ?? [];
  return examples.some((example) => `# ${example.title}` === title) ? hint?.slice(2) : undefined;
}
