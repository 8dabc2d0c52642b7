/**
 * @typedef {{broker: string, queue: string, token: string}} Grant
 * @typedef {object} Job
 * @property {'queued' | 'running' | 'done' | 'failed'} state
 * @property {number} [progress]
 * @property {string} [reason]
 * @property {{body: string}} [result]
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {ParentNode} parent
 * @param {Tag} tag
 */
function find(parent, tag) {
  return /** @type {HTMLElementTagNameMap[Tag]} */ (parent.querySelector(tag));
}

/** @param {Job} job */
function describe(job) {
  switch (job.state) {
    case 'queued':
      return 'Waiting for a worker';
    case 'running':
      return `${job.progress ?? 0}% searched`;
    case 'done':
      return `${Number(job.result?.body).toLocaleString()} primes`;
    case 'failed':
      return `Failed: ${job.reason}`;
  }
}

/**
 * Adds a card to the page, and returns the function that keeps it up to date.
 * @param {number} limit
 * @returns {(job: Job) => void}
 */
function addCard(limit) {
  const card = document.importNode(find(find(document, 'template').content, 'li'), true);
  find(card, 'strong').textContent = `Up to ${limit.toLocaleString()}`;
  find(document, 'ul').prepend(card);
  return (job) => {
    card.dataset.state = find(card, 'span').textContent = job.state;
    find(card, 'progress').value = job.progress ?? 0;
    find(card, 'output').textContent = describe(job);
  };
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function post(url, options) {
  const response = await fetch(url, { method: 'POST', ...options });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * @param {number} limit
 * @param {(job: Job) => void} show
 */
async function submit(limit, show) {
  /** @type {Grant} */
  const { broker, queue, token } = await (await post('/token')).json();
  const accepted = await post(`${broker}/v1/queues/${encodeURIComponent(queue)}/jobs`, {
    headers: { Authorization: `Bearer ${token}` },
    body: String(limit),
  });
  /** @type {{id: string}} */
  const { id } = await accepted.json();

  // An EventSource cannot set headers, so the token goes in the URL.
  const events = new EventSource(`${broker}/v1/jobs/${id}/events?${new URLSearchParams({ token })}`);
  events.onmessage = ({ data }) => {
    /** @type {Job} */
    const job = JSON.parse(data);
    show(job);
    if (job.state === 'done' || job.state === 'failed') events.close();
  };
  // It reconnects by itself, and closes only if the broker refuses it.
  events.onerror = () => {
    if (events.readyState === EventSource.CLOSED) show({ state: 'failed', reason: 'the job can no longer be watched' });
  };
}

find(document, 'form').onsubmit = (event) => {
  event.preventDefault();
  const limit = find(document, 'input').valueAsNumber;
  const show = addCard(limit);
  submit(limit, show).catch((/** @type {Error} */ error) => show({ state: 'failed', reason: error.message }));
};
