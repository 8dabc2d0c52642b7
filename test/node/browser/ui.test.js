// The web UI's tests are one process, so that they share a browser.
import './ui/session.test.js';
import './ui/queues.test.js';
import './ui/routing.test.js';
import './ui/clients.test.js';
import './ui/admin.test.js';
import './ui/live.test.js';
import './ui/everywhere.test.js';
