/**
 * Keeps numbers as they were written, since a header may be a 64-bit integer or the double 2.0.
 * Such numbers can only be shown or sent on.
 * @param {string} text
 * @returns {Json}
 */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) => (typeof value === 'number' && String(value) !== context.source ? JSON.rawJSON(context.source) : value));

/** What a person typed: JSON if it is that, and otherwise a string. @param {string} text */
export function typedValue(text) {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}

/** The inverse of typedValue. @param {Json} value @param {number} [indent] */
export const valueText = (value, indent) =>
  (typeof value === 'string' && value && typedValue(value) === value ? value : JSON.stringify(value, null, indent));
