import js from '@eslint/js';
import globals from 'globals';

// eslint runs from the repository's root, so that it covers the web UI and the example pages.
export default [
  js.configs.recommended,
  { files: ['test/node/**/*.{js,cjs}'], languageOptions: { globals: globals.node } },
  { files: ['examples/**/*.js', 'httpapi/ui/**/*.js'], languageOptions: { globals: globals.browser } },
];
