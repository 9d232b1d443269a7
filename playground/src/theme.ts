// Light or dark: the system's choice, until the user makes one.
import { keep, kept } from './storage.js';

const root = document.documentElement.dataset;

export function restoreTheme(): void {
  root.theme = kept('theme') ?? '';
}

export function switchTheme(): void {
  const isDark = root.theme ? root.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.theme = isDark ? 'light' : 'dark';
  keep('theme', root.theme);
}
