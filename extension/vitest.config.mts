import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    environment: "jsdom",
    setupFiles: "test/setup.ts",
    testTimeout: 30_000,
    alias: { vscode: "/test/vscode.ts" },
  },
});
