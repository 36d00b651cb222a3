import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  {
    files: ["src/**/*.ts", "web/*.{js,ts}"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  // The playground's page. tsc knows the browser's names.
  { files: ["web/*.js"], rules: { "no-undef": "off" } },
);
