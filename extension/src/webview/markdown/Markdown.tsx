// Renders the model's untrusted Markdown: HTML is text, no images, links only to the web and files.
import {
  type ComponentProps,
  createContext,
  memo,
  type ReactNode,
  use,
  useRef,
  useState,
} from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import rehypeHighlight from "rehype-highlight";
import rehypeSanitize from "rehype-sanitize";
import remarkGfm from "remark-gfm";
import { act } from "../bridge";
import { IconButton } from "../ui/Icon";
import { Scroller } from "../ui/Scroller";
import { blocksOf } from "./blocks";
import { isWebAddress, noBlocks, noHtml, nothingHidden } from "./literal";
import { placeIn } from "./references";

const COPIED_MS = 1500;
/** Not in a code block, or inside another link. */
const MayLink = createContext(true);

function FileLink({ to, label, children }: { to: string; label?: string; children: ReactNode }) {
  const place = use(MayLink) && placeIn(to, label);
  if (!place) return children;
  return (
    <button
      type="button"
      className="link"
      title={`Open ${to}`}
      onClick={() => act("openPlace", place)}
    >
      <MayLink value={false}>{children}</MayLink>
    </button>
  );
}

function CodeBlock({ children }: ComponentProps<"pre">) {
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    // The final newline would run a command as soon as it is pasted into a terminal.
    await act("copy", (block.current?.textContent ?? "").replace(/\n$/, ""));
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  return (
    <div className="code-block">
      <Scroller ref={block}>
        <MayLink value={false}>{children}</MayLink>
      </Scroller>
      <IconButton icon={copied ? "check" : "copy"} label="Copy code" onClick={copy} />
    </div>
  );
}

const components: Components = {
  pre: CodeBlock,
  code: ({ className, children }) => (
    <FileLink to={typeof children === "string" ? children : ""}>
      <code className={className}>{children}</code>
    </FileLink>
  ),
  img: ({ alt }) => <span className="muted">[image{alt && `: ${alt}`}]</span>,
  a: ({ href = "", children }) =>
    isWebAddress(href) ? (
      <a href={href} title={href}>
        <MayLink value={false}>{children}</MayLink>
      </a>
    ) : (
      <FileLink to={href} label={href}>
        <span>{children}</span>
      </FileLink>
    ),
};

// Making the highlighter registers every grammar, so it is made once, not on each render.
const highlighter = rehypeHighlight();
const rehypePlugins = [rehypeSanitize, () => highlighter];
// With single tildes, "~5 to ~10" would be struck through.
const remarkPlugins: Options["remarkPlugins"] = [
  [remarkGfm, { singleTilde: false }],
  noHtml,
  nothingHidden,
];

const Block = memo(({ text }: { text: string }) => (
  <ReactMarkdown
    remarkPlugins={remarkPlugins}
    rehypePlugins={rehypePlugins}
    components={components}
  >
    {text}
  </ReactMarkdown>
));

const labelComponents: Components = {
  img: components.img,
  p: ({ children }) => <span>{children}</span>,
  a: ({ href, children }) => <span title={href}>{children}</span>,
};

/** Code and emphasis only, to fit in a button. */
export function MarkdownLabel({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={[noHtml, noBlocks, nothingHidden]} components={labelComponents}>
      {text}
    </ReactMarkdown>
  );
}

export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      {blocksOf(text).map((block, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: text only grows at its end
        <Block key={index} text={block} />
      ))}
    </div>
  );
}
