const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

export const count = whole.format;
export const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;
export const clock = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' }).format;

/** @param {number} n */
export const perSecond = (n) => `${n > 0 && n < 0.05 ? '<0.1' : (n < 10 ? tenths : whole).format(n)}/s`;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${tenths.format(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const minutes = Math.floor(millis / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.max(0, Math.floor(millis / 1000))} s`;
}

/** @param {Counted} thing @param {Counter} counter */
export const rate = (thing, counter) => thing.message_stats?.[`${counter}_details`]?.rate ?? 0;

/** @param {string} name */
export const exchangeLabel = (name) => name || '(default)';

/** @param {Named} thing */
export const whereIs = ({ name, vhost }) => `${name} in vhost ${vhost}`;
