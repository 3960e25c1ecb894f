// Bundles the host and the webview into dist/.
import { build } from "esbuild";

const common = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };

await Promise.all([
  build({
    ...common,
    entryPoints: { extension: "src/host/extension.ts" },
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...common,
    entryPoints: { webview: "src/webview/main.tsx" },
    target: "chrome122",
    loader: { ".ttf": "file" },
    assetNames: "[name]",
  }),
]);
