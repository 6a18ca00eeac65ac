import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(js.configs.recommended, typescript.configs.strictTypeChecked, {
  languageOptions: {
    parserOptions: {
      project: ["tsconfig.json", "tsconfig.pages.json"],
      tsconfigRootDir: import.meta.dirname,
    },
  },
  rules: {
    // The compiler knows the globals of both the browser and Node.
    "no-undef": "off",
    "@typescript-eslint/no-floating-promises": [
      "error",
      {
        allowForKnownSafeCalls: [
          { from: "package", package: "node:test", name: ["describe", "test"] },
        ],
      },
    ],
    "no-restricted-properties": [
      "error",
      ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
        property,
        message: "Data is only ever text.",
      })),
    ],
  },
});
