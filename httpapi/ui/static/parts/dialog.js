import { asRefusal } from '../lib/api.js';
import { h, mount, redraw } from '../lib/dom.js';
import { refresh } from '../lib/live.js';
import { go } from '../lib/route.js';
import { Submission } from './fields.js';
import { icon } from './icons.js';
import { button, failure } from './layout.js';

let message = '';
let failed = false;
let timer = 0;

/** @param {string} text @param {boolean} [isFailure] */
function toast(text, isFailure = false) {
  message = text;
  failed = isFailure;
  clearTimeout(timer);
  if (text) timer = setTimeout(toast, 5000, '');
  redraw();
}

export const toasts = () => h('div.toasts', { role: 'status' }, message && h('p', icon(failed ? 'alert' : 'check'), h('span.name', message)));

/** @param {string} label @param {() => Child} view */
export function openModal(label, view) {
  const dialog = document.createElement('dialog');
  dialog.ariaLabel = label;
  dialog.onclose = mount(dialog, view);
  dialog.showModal();
  return dialog;
}

export function closeModals() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

/**
 * Opens a form that stays, with the broker's reason, until its action succeeds.
 * @param {object} spec
 * @param {string} spec.title
 * @param {string} spec.verb
 * @param {() => Child} spec.fields
 * @param {(values: import('./fields.js').Values) => Promise<string>} spec.action resolves to what it did
 * @param {boolean} [spec.danger]
 * @param {(values: import('./fields.js').Values) => string[]} [spec.next] the screen to go to afterwards
 */
export function openForm({ title, verb, fields, action, danger, next }) {
  const submission = new Submission(async (values) => {
    // The user may close the form, or go elsewhere, before the broker answers.
    try {
      toast(await action(values));
    } catch (error) {
      if (!dialog.open) toast(`${verb} failed: ${asRefusal(error).message}`, true);
      throw error;
    }
    if (next && dialog.open) go(next(values));
    else refresh();
    dialog.close();
  });
  const dialog = openModal(title, () => submission.form(
    h('h2', title),
    fields(),
    failure(submission.error),
    h('footer.actions', button('Cancel', () => dialog.close()), h('button', { class: danger ? 'destroy' : 'primary' }, verb))));
}

/**
 * Asks before something is destroyed. The focus starts on Cancel.
 * @param {string} verb @param {string} kind @param {string} name @param {string} consequence
 * @param {() => Promise<unknown>} action @param {string[]} [next]
 */
export function confirmThen(verb, kind, name, consequence, action, next) {
  openForm({
    title: `${verb} this ${kind}?`,
    verb,
    danger: true,
    fields: () => [h('p.subject.name', name), h('p', consequence)],
    action: () => action().then(() => `${verb.replace(/e$/, '')}ed ${name}`),
    next: next && (() => next),
  });
}
