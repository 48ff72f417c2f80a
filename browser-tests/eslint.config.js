import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  // Functions given to `page.evaluate` run in the browser, beside CesiumJS.
  { languageOptions: { globals: { ...globals.node, ...globals.browser, Cesium: "readonly" } } },
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-shadow": "error" } },
];
