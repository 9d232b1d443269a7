import { render } from 'preact';
import { App } from './App.js';
import './style.css';
import { restoreTheme } from './theme.js';

restoreTheme();
render(<App />, document.getElementById('app') as HTMLElement);
// Without a service worker, as on plain HTTP, the loaded page still works offline; it only cannot be reloaded.
navigator.serviceWorker?.register('./offline.js').catch(() => undefined);
