// The ticket lives in sessionStorage, so it ends with the tab. The password is never kept.
const item = 'warren.ticket';

/** @type {Ticket | null} */
export let ticket = JSON.parse(sessionStorage.getItem(item) ?? 'null');

/** Whether the last session was ended by the broker, and not by its user. */
export let expired = false;

/** @param {Ticket | null} next @param {boolean} [byBroker] */
export function setTicket(next, byBroker = false) {
  ticket = next;
  expired = byBroker;
  if (next) sessionStorage.setItem(item, JSON.stringify(next));
  else sessionStorage.removeItem(item);
  dispatchEvent(new Event('sessionchange'));
}

/** @param {Role} role */
export function may(role) {
  return ticket !== null && (role === 'management' || ticket.tags.includes(role) || ticket.tags.includes('administrator'));
}
