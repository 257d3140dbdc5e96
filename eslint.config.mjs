import js from "@eslint/js";
import globals from "globals";

export default [
  {
    ...js.configs.recommended,
    files: ["cl_learner/web/page/*.js"],
    // Safari 15 is the oldest browser that the page is written for.
    languageOptions: { ecmaVersion: 2021, globals: globals.browser },
    rules: { ...js.configs.recommended.rules, eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" },
  },
];
