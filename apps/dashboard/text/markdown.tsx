import { memo } from 'react';
import ReactMarkdown, { type Components, type ExtraProps } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { revealHidden, escapeHidden } from './hidden-characters.ts';
import classes from './text.module.css';

type Element = NonNullable<ExtraProps['node']>;
type Child = Element['children'][number];

/** Reveals hidden characters in the parsed tree, because an HTML entity in the source can produce one too. */
function reveal(parent: Element): void {
  parent.children = parent.children.flatMap((child): Child[] => {
    if (child.type === 'element') reveal(child);
    if (child.type === 'element' || child.type === 'comment') return [child];
    return revealHidden(child.value, parent.tagName === 'code' ? 'code' : 'prose').map(({ text, hidden }): Child => {
      const words = { type: 'text', value: text } as const;
      if (!hidden) return words;
      return { type: 'element', tagName: 'span', properties: { className: ['hidden-character'] }, children: [words] };
    });
  });
}

/** A relative link could pass for one of the dashboard's own. */
const safeUrl = (url: string): string => (/^(https?:\/\/|mailto:)/i.test(url) ? url : '');

const COMPONENTS: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
  img: ({ alt }) => <span className={classes.image}>[image not loaded{alt && `: ${escapeHidden(alt)}`}]</span>,
  input: ({ checked }) => <span>{checked ? '☑' : '☐'}</span>,
  h1: 'h3',
  h2: 'h3',
};

const REMARK = [remarkGfm];
const REHYPE = [() => reveal];

/** HTML in the text stays text, and no image is fetched. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className={classes.markdown}>
      <ReactMarkdown remarkPlugins={REMARK} rehypePlugins={REHYPE} components={COMPONENTS} urlTransform={safeUrl}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
