import { focus, h, mount } from './lib/dom.js';
import { watch } from './lib/live.js';
import { segments } from './lib/route.js';
import { ticket } from './lib/session.js';
import { closeModals, toasts } from './parts/dialog.js';
import { forgetPulse, pulseFeeds } from './parts/pulse.js';
import { shell } from './parts/shell.js';
import { vhosts } from './parts/vhost.js';
import { signInPage } from './screens/signin.js';
import { pageAt } from './sections.js';

/** @type {Page | undefined} */
let page;
let visit = 0;

async function show() {
  const mine = ++visit;
  page?.close?.();
  page = undefined;
  closeModals();
  // A screen may need a vhost to start in.
  if (ticket && !vhosts.value) await vhosts.load();
  if (mine !== visit) return;
  // Signing in leaves the address alone, so the user lands where they were going.
  page = ticket ? pageAt(segments()) : signInPage();
  watch(ticket ? [...pulseFeeds(), ...page.feeds] : []);
  document.title = `${page.title} · warren`;
  focus(ticket ? 'h1' : 'input');
  scrollTo(0, 0);
}

mount(document.createElement('div'), () => [page && (ticket ? shell(page, visit) : h('main.gate', { key: visit }, page.view())), toasts()]);
addEventListener('hashchange', show);
addEventListener('sessionchange', () => {
  forgetPulse();
  show();
});
show();
