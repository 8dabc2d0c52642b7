import { signIn } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { expired } from '../lib/session.js';
import { Submission, textField } from '../parts/fields.js';
import { failure, notice } from '../parts/layout.js';
import { brand } from '../parts/shell.js';

/** @returns {Page} */
export function signInPage() {
  const submission = new Submission(({ name, password }) => signIn(name, password));
  return {
    title: 'Sign in',
    feeds: [],
    view: () => [brand(), h('div.card', submission.form(
      h('h1', 'Sign in'),
      expired && !submission.error && notice('info', 'Your session has ended.', 'Sign in to carry on.'),
      textField('User name', 'name', { required: true, autocomplete: 'username' }),
      textField('Password', 'password', { required: true, type: 'password', autocomplete: 'current-password' }),
      failure(submission.error),
      h('button.primary', 'Sign in')))],
  };
}
