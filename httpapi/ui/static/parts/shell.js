// What surrounds every screen: navigation, the user's controls, and trouble that affects it all.
import { focus, h } from '../lib/dom.js';
import { href, param, segments } from '../lib/route.js';
import { setTicket, ticket } from '../lib/session.js';
import { allowedSections } from '../sections.js';
import { icon, iconButton } from './icons.js';
import { failure, notice } from './layout.js';
import { openPalette } from './palette.js';
import { blockedWarning, overview, warnings } from './pulse.js';

const themeItem = 'warren.theme';
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(themeItem) ?? '';

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const [system, other] = matchMedia('(prefers-color-scheme: dark)').matches ? ['dark', 'light'] : ['light', 'dark'];
  root.dataset.theme = (root.dataset.theme || system) === system ? other : '';
  localStorage.setItem(themeItem, root.dataset.theme);
}

const goTo = () => openPalette(allowedSections());

addEventListener('keydown', (event) => {
  if (!ticket || document.querySelector('dialog[open]')) return;
  const command = event.ctrlKey || event.metaKey;
  const typing = event.target instanceof Element && event.target.matches('input:not([type=checkbox]), textarea, select');
  if (command ? event.key !== 'k' : event.key !== '/' || typing) return;
  event.preventDefault();
  if (command || !focus('main [type=search]')) goTo();
});

let menuOpen = false;
const closeMenu = () => (menuOpen = false);
addEventListener('hashchange', closeMenu);
addEventListener('sessionchange', closeMenu);

export const brand = () => h('span.brand', h('img', { src: 'ui/icon.svg', alt: '', width: 26, height: 26 }), 'warren');

function navigation() {
  const [current, vhostOfDetail, name] = segments() ?? [];
  const vhost = name === undefined ? param('vhost') : vhostOfDetail;
  const troubles = warnings().length;
  return h('nav', { 'aria-label': 'Screens' }, allowedSections().map((section, i, all) => [
    section.group !== all[i - 1]?.group && section.group && h('p.group', section.group),
    h('a', { href: href([section.path], { vhost }), 'aria-current': section.path === current && 'page', onclick: closeMenu },
      icon(section.icon), section.title,
      section.path === '' && troubles > 0 && h('span.badge.warn', { title: 'Warnings' }, troubles)),
  ]));
}

/** @param {Page} page @param {number} visit tells one showing of a screen from the next */
export function shell(page, visit) {
  const error = page.feeds.find((feed) => feed.error)?.error;
  return h('div.shell',
    h('button.skip', { type: 'button', onclick: () => focus('h1') }, 'Skip to content'),
    h('aside', { class: menuOpen && 'open' },
      h('div.top', brand(), iconButton('menu', 'Menu', () => (menuOpen = !menuOpen), { class: 'menu', 'aria-expanded': String(menuOpen) })),
      h('button.goto', { type: 'button', 'aria-keyshortcuts': 'Control+K Meta+K', onclick: goTo }, icon('search'), 'Go to…', h('kbd', 'Ctrl K')),
      navigation(),
      h('footer', h('span.name', ticket?.name),
        iconButton('theme', 'Switch between light and dark', switchTheme),
        iconButton('leave', 'Sign out', () => setTicket(null)))),
    h('main', { key: visit },
      overview.error
        ? h('div', { role: 'alert' }, notice('bad', overview.error.message, 'These figures are not current. Trying again…'))
        : failure(error),
      segments()?.[0] !== '' && blockedWarning(),
      page.view()));
}
