// The types that the page's own modules share.

interface Props {
  key?: string | number;
  onclick?: (event: MouseEvent) => unknown;
  onkeydown?: (event: KeyboardEvent) => unknown;
  onpointermove?: (event: PointerEvent & { currentTarget: Element }) => unknown;
  oninput?: (event: Event & { currentTarget: HTMLInputElement }) => unknown;
  onchange?: (event: Event & { currentTarget: HTMLInputElement }) => unknown;
  onsubmit?: (event: Event & { currentTarget: HTMLFormElement }) => unknown;
  ontoggle?: (event: Event & { currentTarget: HTMLDetailsElement }) => unknown;
  [attribute: string]: string | number | boolean | undefined | ((event: never) => unknown);
}

/** The description of an element. */
type View = import('./static/lib/dom.js').View;
type Child = View | string | number | false | null | undefined | Child[];

interface Polled { error?: import('./static/lib/api.js').Refusal; load(): Promise<void>; tick(): void }

interface Panel {
  /** What is kept current while it shows. */
  feeds: Polled[];
  view(): Child;
}

interface Page extends Panel {
  title: string;
  close?(): void;
}

interface Column<T> {
  title: string;
  cell(row: T): Child;
  /** The field that the broker sorts by. */
  sort?: string;
  numeric?: boolean;
  /** Left out on a narrow screen. */
  minor?: boolean;
  /** Holds buttons; only screen readers get its title. */
  actions?: boolean;
}
