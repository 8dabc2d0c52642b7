// Every screen, its address and the role that it takes.
import { may } from './lib/session.js';
import { heading } from './parts/layout.js';
import { channelsPage, connectionPage, connectionsPage, consumersPage } from './screens/clients.js';
import { definitionsPage } from './screens/definitions.js';
import { exchangePage, exchangesPage } from './screens/exchanges.js';
import { mapPage } from './screens/map.js';
import { nodesPage } from './screens/nodes.js';
import { overviewPage } from './screens/overview.js';
import { policiesPage } from './screens/policies.js';
import { queuePage } from './screens/queue.js';
import { queuesPage } from './screens/queues.js';
import { testerPage } from './screens/tester.js';
import { tracePage } from './screens/trace.js';
import { userPage, usersPage } from './screens/users.js';
import { vhostPage, vhostsPage } from './screens/vhosts.js';

/**
 * @param {string} group @param {import('./parts/icons.js').IconName} name @param {string} title @param {Role} role
 * @param {((...names: string[]) => Page)[]} pages each takes as many names as follow the section's in the address
 */
const section = (group, name, title, role, ...pages) => ({ group, path: name === 'overview' ? '' : name, icon: name, title, role, pages });

const sections = [
  section('', 'overview', 'Overview', 'management', overviewPage),
  section('', 'queues', 'Queues', 'management', queuesPage, queuePage),
  section('', 'exchanges', 'Exchanges', 'management', exchangesPage, exchangePage),
  section('Routing', 'map', 'Map', 'management', mapPage),
  section('Routing', 'tester', 'Routing tester', 'management', testerPage),
  section('Routing', 'trace', 'Trace', 'administrator', tracePage),
  section('Clients', 'connections', 'Connections', 'management', connectionsPage, connectionPage),
  section('Clients', 'channels', 'Channels', 'management', channelsPage),
  section('Clients', 'consumers', 'Consumers', 'management', consumersPage),
  section('Broker', 'nodes', 'Nodes', 'monitoring', nodesPage),
  section('Broker', 'users', 'Users', 'administrator', usersPage, userPage),
  section('Broker', 'vhosts', 'Vhosts', 'administrator', vhostsPage, vhostPage),
  section('Broker', 'policies', 'Policies', 'policymaker', policiesPage),
  section('Broker', 'definitions', 'Definitions', 'administrator', definitionsPage),
];

export const allowedSections = () => sections.filter(({ role }) => may(role));

/** @param {string} title @param {string} text @returns {Page} */
const deadEnd = (title, text) => ({ title, feeds: [], view: () => heading(title, text) });

/** @param {string[] | undefined} segments */
export function pageAt([first, ...names] = []) {
  if (names.at(-1) === '') names.pop(); // the address ends in a slash
  const found = sections.find(({ path }) => path === first);
  const open = found?.pages.find((page) => page.length === names.length);
  if (!found || !open || names.includes('')) return deadEnd('No such page', 'The address may be mistyped.');
  return may(found.role) ? open(...names) : deadEnd('Not for this user', `This screen needs the ${found.role} tag.`);
}
