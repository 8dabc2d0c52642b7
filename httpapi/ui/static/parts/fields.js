// Form controls. They are given only their first value, so a redraw leaves typed text alone.
import { asRefusal } from '../lib/api.js';
import { focus, h, redraw } from '../lib/dom.js';
import { typedValue, valueText } from '../lib/json.js';
import { iconButton } from './icons.js';
import { button } from './layout.js';

const verbatim = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };

/** @param {string} label @param {(props: Props) => Child} control @param {string} [hint] */
function labelled(label, control, hint) {
  const id = `field-${label.replace(/\W/g, '-')}`;
  return h('div.field',
    h('label', { for: id }, label),
    control({ id, 'aria-describedby': hint && `${id}-hint` }),
    hint && h('p.hint', { id: `${id}-hint` }, hint));
}

/** @param {Props} props */
export const input = (props) => h('input', { ...verbatim, ...props });

/** @param {string} label @param {string} name @param {Props} [props] @param {string} [hint] */
export const textField = (label, name, props, hint) => labelled(label, (own) => input({ name, ...own, ...props }), hint);

/** @param {string} label @param {string} name */
export const textArea = (label, name) => labelled(label, (own) => h('textarea', { name, rows: 6, ...verbatim, ...own }));

/** @param {string[]} values @param {string} [chosen] */
export const options = (values, chosen) => values.map((value) => h('option', { key: value, value, selected: value === chosen }, value));

/** @param {string} label @param {string} name @param {string[]} values @param {string} [chosen] @param {Props} [props] */
export const choice = (label, name, values, chosen, props) =>
  labelled(label, (own) => h('select', { name, ...own, ...props }, options(values, chosen)));

/** @param {string} label @param {Props} props */
export const checkbox = (label, props) => h('label.check', h('input', { type: 'checkbox', ...props }), label);

/** @param {Child[]} fields */
export const row = (...fields) => h('div.row', fields);

/** An editor for arguments, headers and the like. */
export class Pairs {
  #noun;
  #rows;
  #made = 0;

  /** @param {string} noun one word, capitalised @param {Table} [initial] */
  constructor(noun, initial = {}) {
    this.#noun = noun;
    this.#rows = Object.entries(initial).map(([name, value]) => ({ key: this.#made++, name, text: valueText(value) }));
  }

  /** @returns {Table} */
  get value() {
    return Object.fromEntries(this.#rows.filter(({ name }) => name).map(({ name, text }) => [name, typedValue(text)]));
  }

  /** @param {string[]} [suggestions] */
  view(suggestions = []) {
    const noun = this.#noun;
    const id = `pairs-${noun}`;
    const add = () => {
      this.#rows.push({ key: this.#made++, name: '', text: '' });
      focus(`#${id} .pair:last-of-type input`);
    };
    const drop = (/** @type {number} */ i) => {
      this.#rows.splice(i, 1);
      focus(`#${id} > button`);
    };
    return h('fieldset.pairs', { id },
      h('legend', `${noun}s`),
      this.#rows.map((pair, i) => h('div.pair', { key: pair.key },
        input({ 'aria-label': `${noun} ${i + 1} name`, placeholder: 'name', list: `${id}-names`, value: pair.name, required: pair.text !== '',
          oninput: (e) => (pair.name = e.currentTarget.value) }),
        input({ 'aria-label': `${noun} ${i + 1} value`, placeholder: 'value', value: pair.text, oninput: (e) => (pair.text = e.currentTarget.value) }),
        iconButton('cross', `Remove ${noun.toLowerCase()} ${i + 1}`, () => drop(i)))),
      this.#rows.length > 0 && h('p.hint', '5 is a number, true a boolean, and "5" or any other text a string.'),
      button(`Add ${noun.toLowerCase()}`, add, { class: 'small' }),
      h('datalist', { id: `${id}-names` }, options(suggestions)));
  }
}

/** @typedef {Record<string, string>} Values a checkbox is there only if it is ticked */

/** Runs a form's action, one at a time, and keeps its error. */
export class Submission {
  /** @type {Error | undefined} */
  error;
  #busy = false;
  #action;

  /** @param {(values: Values) => Promise<unknown>} action */
  constructor(action) {
    this.#action = action;
  }

  /** @param {Child[]} content */
  form(...content) {
    return h('form', { 'aria-busy': String(this.#busy), onsubmit: (event) => {
      event.preventDefault();
      this.run(Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])));
    } }, content);
  }

  /** @param {Values} values */
  async run(values) {
    if (this.#busy) return;
    this.#busy = true;
    this.error = undefined;
    await this.#action(values).catch((error) => (this.error = asRefusal(error)));
    this.#busy = false;
    redraw();
  }
}
