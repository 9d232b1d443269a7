// The files that the user opens or drops, made into one source.

export const LARGEST_EDITABLE = 1_000_000;

/** A text in the editor, or files too large for it. */
export interface Source {
  text?: string;
  files?: File[];
  isTyped?: boolean;
}

/** Enough of a large file to tell whether it holds manifests. */
const HEAD = 100_000;

async function filesIn(entry: FileSystemEntry): Promise<File[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const entries: FileSystemEntry[] = [];
  // Each read gives only some of a large folder's entries.
  for (let more; (more = await new Promise<FileSystemEntry[]>((...settle) => reader.readEntries(...settle))).length;)
    entries.push(...more);
  const isWanted = ({ name, isFile }: FileSystemEntry): boolean =>
    !name.startsWith('.') && (isFile ? /\.(ya?ml|json)$/i.test(name) : name !== 'node_modules');
  const wanted = entries.filter(isWanted).sort((a, b) => a.name.localeCompare(b.name));
  return (await Promise.all(wanted.map(filesIn))).flat();
}

/** The dropped files, and the YAML and JSON in the dropped folders. It must be called during the event. */
export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  const lists = Array.from(items, (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : (item.getAsFile() ?? []);
  });
  return (await Promise.all(lists)).flat();
}

/** FileReader, unlike `text()`, honours a UTF-16 byte-order mark. */
function textOf(file: File, length: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsText(file.slice(0, length));
  });
}

/** Several files become one text, each under its name. Those of them that hold no manifest are left out. */
export async function sourceOf(all: File[]): Promise<{ source: Source; read: number; leftOut: string[] }> {
  const texts = await Promise.all(
    all.map(async (file) => ({ file, text: await textOf(file, file.size > LARGEST_EDITABLE ? HEAD : file.size) })),
  );
  const kept = texts.filter(({ text }) => all.length === 1 || text.includes('apiVersion'));
  if (kept.length === 0) throw new Error('There are no Kubernetes manifests among these files.');
  const files = kept.map(({ file }) => file);
  const parts = kept.map(({ file, text }) =>
    kept.length > 1 ? `# ${JSON.stringify(file.name)}\n${text.trimEnd()}\n` : text,
  );
  return {
    source: sizeOf(files) > LARGEST_EDITABLE ? { files } : { text: parts.join('---\n') },
    read: files.length,
    leftOut: all.filter((file) => !files.includes(file)).map(({ name }) => name),
  };
}

export const sizeOf = (files: File[]): number => files.reduce((sum, { size }) => sum + size, 0);
