// The service worker: keeps the page's own files, so that it also opens offline.
declare const FILES: string[];
declare const VERSION: string;

interface WorkerEvent extends Event {
  request: Request;
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}

const PREFIX = `podballast ${location.pathname} `;
const on = (type: string, handle: (event: WorkerEvent) => void): void =>
  addEventListener(type, handle as EventListener);

on('install', (event) => event.waitUntil(caches.open(PREFIX + VERSION).then((cache) => cache.addAll(FILES))));

on('activate', (event) => {
  const isOld = (name: string): boolean => name.startsWith(PREFIX) && name !== PREFIX + VERSION;
  event.waitUntil(caches.keys().then((names) => Promise.all(names.filter(isOld).map((name) => caches.delete(name)))));
});

on('fetch', (event) => {
  const { request } = event;
  const kept = (): Promise<Response | undefined> =>
    caches.match(request.mode === 'navigate' ? './' : request, { ignoreVary: true });
  // The page itself is asked for first, so that a new release shows; the other files' names hold their hash.
  if (request.mode === 'navigate')
    event.respondWith(fetch(request).catch(async () => (await kept()) ?? Response.error()));
  else event.respondWith(kept().then((response) => response ?? fetch(request)));
});

export {};
