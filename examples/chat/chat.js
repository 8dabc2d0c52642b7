// The broker sends one frame in each WebSocket message, so this needs no library.
// For reconnection and heart-beats, use one such as @stomp/stompjs.
const room = '/topic/chat.lobby';
const socket = new WebSocket(String(document.body.dataset.broker), ['v12.stomp']);
const [status, log] = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('#status, #log'));
const [form] = document.forms;
const [name, text] = form.querySelectorAll('input');
const [button] = form.querySelectorAll('button');

/** @param {string} command @param {string[]} headers @param {string} [body] */
function send(command, headers, body = '') {
  socket.send(`${command}\n${headers.join('\n')}\n\n${body}\0`);
}

/** @param {string} body */
function show(body) {
  /** @type {{name: string, text: string}} */
  const said = JSON.parse(body);
  const line = log.appendChild(document.createElement('p'));
  line.textContent = `${said.name}: ${said.text}`;
  line.scrollIntoView({ block: 'nearest' });
}

// With no login this is guest, which works from loopback only.
socket.onopen = () => send('CONNECT', ['accept-version:1.2']);
socket.onmessage = ({ data }) => {
  if (typeof data !== 'string') return;
  const body = data.slice(data.indexOf('\n\n') + 2, data.lastIndexOf('\0'));
  switch (data.slice(0, data.indexOf('\n'))) {
    case 'CONNECTED':
      send('SUBSCRIBE', ['id:room', `destination:${room}`, 'receipt:joined']);
      break;
    case 'RECEIPT':
      status.textContent = 'Connected';
      button.disabled = false;
      break;
    case 'MESSAGE':
      show(body);
      break;
    case 'ERROR':
      status.textContent = body;
  }
};
socket.onclose = () => {
  status.append(` (no connection to ${socket.url})`);
  button.disabled = true;
};
form.onsubmit = (event) => {
  event.preventDefault();
  send('SEND', [`destination:${room}`, 'content-type:application/json'], JSON.stringify({ name: name.value, text: text.value }));
  text.value = '';
};
