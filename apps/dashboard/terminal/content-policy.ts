// xterm.js has no option for a nonce, and does not keep to its `documentOverride`. These two adjustments let it work under
// our content security policy. Both apply only to what scripts do, so injected markup gains nothing.
import { styleNonce } from '../data/security.ts';

// It sets 24-bit colours through the style attribute, which the policy blocks. The property has the same effect.
HTMLSpanElement.prototype.setAttribute = function (this: HTMLSpanElement, name, value) {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Gives the nonce to the style elements that `work` creates. */
export function withStyleNonce(work: () => void): void {
  const create = document.createElement.bind(document);
  document.createElement = (tag: string) => Object.assign(create(tag), tag === 'style' && { nonce: styleNonce });
  try {
    work();
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
}
