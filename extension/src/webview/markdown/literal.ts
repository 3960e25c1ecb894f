// Remark plugins that keep as text what Markdown would hide or mistake for markup.
import type { Nodes, Root, RootContent } from "mdast";
import { placeIn } from "./references";

export const isWebAddress = (url: string | undefined) => /^https?:\/\//i.test(url ?? "");

/** Switches off the parser's constructs of these names. */
function without(...names: string[]) {
  return function (this: { data(): object }) {
    const data: { micromarkExtensions?: unknown[] } = this.data();
    data.micromarkExtensions = [...(data.micromarkExtensions ?? []), { disable: { null: names } }];
  };
}

/** `Promise<void>` and `<summary>` are words here. */
export const noHtml = without("htmlFlow", "htmlText");

/** In a label, `1. Yes` and `> 5` start no block. */
export const noBlocks = without(
  ...["blockQuote", "codeFenced", "codeIndented", "definition", "headingAtx", "list"],
  ...["setextUnderline", "thematicBreak"],
);

const text = (value: string) => ({ type: "text", value }) as const;

function visible(node: RootContent, source: string): RootContent[] {
  const [start, end] = [node.position?.start.offset, node.position?.end.offset];
  const written = node.position ? source.slice(start, end) : "";
  // `[ERROR]: timeout`
  if (node.type === "definition") return [node, { type: "paragraph", children: [text(written)] }];
  // `__init__.py`
  if (node.type === "strong" && /^__\w+__$/.test(written)) return [text(written)];
  if (node.type !== "link") return [node];
  // In `<img src="https://a.b/c">`, the address would run on to the end of the tag.
  if (isWebAddress(node.url)) return /^http.*">/.test(written) ? [text(written)] : [node];
  const [label] = node.children;
  if (placeIn(node.url, label && "value" in label ? label.value : undefined)) return [node];
  // `Vec<std::string>`
  if (written.startsWith("<")) return [text(written)];
  // `handlers[0](event)`
  return written.startsWith("[")
    ? [text("["), { ...node, url: "" }, text(`](${node.url})`)]
    : [node];
}

function reveal(node: Nodes, source: string): void {
  if (!("children" in node)) return;
  for (const child of node.children) reveal(child, source);
  (node as Root).children = node.children.flatMap((child) => visible(child, source));
}

export const nothingHidden = () => (tree: Root, file: unknown) => reveal(tree, String(file));
