import { query, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { param } from '../lib/route.js';
import { openForm } from '../parts/dialog.js';
import { checkbox, Submission, textField } from '../parts/fields.js';
import { card, facts, failure, heading, notice } from '../parts/layout.js';
import { inParts, table } from '../parts/table.js';
import { inChosenVHost, vhostPicker } from '../parts/vhost.js';

async function download() {
  const file = await (await request(inChosenVHost('api/definitions'))).blob();
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = `warren-definitions-${new Date().toISOString().slice(0, 10)}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Tries the file first, and imports it once the user has seen what that would do.
 * @param {File | undefined} file @param {boolean} partial @param {() => boolean} left whether the user has gone to another screen
 */
async function openImport(file, partial, left) {
  const [url, vhost] = [inChosenVHost('api/warren/import'), param('vhost')];
  /** @param {boolean} dry @returns {Promise<Imported>} */
  const send = async (dry) => (await request(url + query({ dry_run: dry, partial }), { method: 'POST', body: file })).json();
  const { counts, skipped } = await send(true);
  if (left()) return;
  const parts = inParts();
  const found = Object.entries(counts).filter(([, n]) => n > 0);
  openForm({
    title: 'Import these definitions?',
    verb: 'Import',
    fields: () => [
      h('p.subject.name', vhost ? `Into vhost ${vhost}` : 'Into the vhosts that the file names'),
      h('p', found.length > 0 ? 'Users, permissions and policies of the same names are replaced. Nothing is deleted.' : 'The file holds nothing to import.'),
      facts(found.map(([kind, n]) => [kind.replaceAll('_', ' '), count(n)])),
      skipped.length > 0 && [
        notice('warn', `${count(skipped.length)} will be left out.`),
        parts(skipped, (rows) => table([
          { title: 'Entry', cell: ({ entry }) => h('span.name', entry) },
          { title: 'Reason', cell: ({ reason }) => h('span.name', reason) },
        ], rows, ({ entry, reason }) => [entry, reason], '')),
      ],
    ],
    action: () => send(false).then(() => 'Imported'),
  });
}

/** @returns {Page} */
export function definitionsPage() {
  /** @type {File | undefined} */
  let file;
  let left = false;
  const exporting = new Submission(download);
  const importing = new Submission(({ partial }) => openImport(file, Boolean(partial), () => left));
  return {
    title: 'Definitions',
    feeds: [],
    close: () => (left = true),
    view: () => [
      heading('Definitions', "Everything but the messages, in RabbitMQ's file format.", vhostPicker()),
      h('div.halves',
        card('Export', exporting.form(
          h('p.soft', param('vhost')
            ? "This vhost's queues, exchanges, bindings, policies and limits. The file can be imported into any vhost."
            : 'Users, vhosts, permissions, policies, queues, exchanges and bindings. The file holds password hashes, so keep it private.'),
          failure(exporting.error),
          h('div.actions', h('button.primary', 'Download')))),
        card('Import', importing.form(
          textField('Definitions file', 'file', { type: 'file', required: true, onchange: (event) => (file = event.currentTarget.files?.[0]) },
            'From warren or RabbitMQ. You see what it holds before anything changes.'),
          checkbox('Skip faulty entries instead of refusing the file', { name: 'partial' }),
          failure(importing.error),
          h('div.actions', h('button.primary', 'Check the file'))))),
    ],
  };
}
