// A server may echo a secret in many encodings. Everything that sends a secret gets its scrubber from here.
import { asBytes, Replacer } from './replacer.ts';

/** A shorter text turns up in downloads by chance. */
const DISTINCT_LENGTH = 8;

export const isDistinct = ({ value }: { value: string }): boolean => value.trim().length >= DISTINCT_LENGTH;

const hex = (char: string, digits: number): string => char.charCodeAt(0).toString(16).padStart(digits, '0');

export const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
export const inUrl = (text: string): string => encodeURIComponent(text.toWellFormed());

/** Servers trim what they read, take the scheme off a header, and take a login apart. */
function partsOf(secret: string): string[] {
  const trimmed = secret.trim();
  const token = trimmed.replace(/^(bearer|basic|token) +/i, '');
  const decoded = /^[\w+/]+=*$/.test(token) ? Buffer.from(token, 'base64').toString() : '';
  const login = /^[ -~]*:[ -~]*$/.test(decoded) ? decoded : token;
  const password = /^[^\s:"]*:(?!\/\/)(.*)$/.exec(login)?.[1] ?? '';
  const parts = [token, login, password].filter(({ length }) => length >= DISTINCT_LENGTH);
  return [...new Set([secret, trimmed, ...parts])];
}

/** The text as JavaScript, Python, PHP, Go, Gson and .NET write it in JSON, and as JSON within JSON. */
function jsonForms(text: string): string[] {
  const json = inJson(text);
  const escaping = (chars: RegExp): string => json.replaceAll(chars, (char) => `\\u${hex(char, 4)}`);
  const ascii = escaping(/[^ -~]/g);
  const dotnet = json.replaceAll(/\\"|[^ -~]|[<>&'+`]/g, (found) => `\\u${hex(found.slice(-1), 4).toUpperCase()}`);
  const php = [json, ascii].map((form) => form.replaceAll('/', String.raw`\/`));
  return [json, ascii, ...php, escaping(/[<>&]/g), escaping(/[<>&=']/g), dotnet, inJson(json)];
}

function urlForms(text: string): string[] {
  const strict = inUrl(text).replaceAll(/[!'()*]/g, (char) => `%${hex(char, 2).toUpperCase()}`);
  const inForm = new URLSearchParams({ '': text }).toString().slice(1);
  const lower = strict.replaceAll(/%../g, (escape) => escape.toLowerCase());
  const others = [strict.replaceAll('%20', '+'), strict.replaceAll('%2F', '/'), encodeURI(text.toWellFormed())];
  return [inUrl(text), strict, inForm, lower, ...others];
}

function htmlForms(text: string): string[] {
  const bare = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const quoted = ['"', '&quot;', '&#34;'].map((quote) => bare.replaceAll('"', quote));
  return quoted.flatMap((form) => ["'", '&#39;', '&#039;', '&#x27;'].map((mark) => form.replaceAll("'", mark)));
}

/** Within a longer text, base64 has three spellings, by where the secret starts. Their edges depend on its neighbours. */
function binaryForms(text: string): string[] {
  const bytes = Buffer.from(text);
  const within = [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
  const distinct = bytes.length >= DISTINCT_LENGTH;
  const base64 = [bytes.toString('base64').replace(/=+$/, ''), ...(distinct ? within : [])];
  const urlSafe = base64.map((form) => form.replaceAll('+', '-').replaceAll('/', '_'));
  const escaped = base64.flatMap((form) => [inUrl(form), form.replaceAll('/', String.raw`\/`)]);
  const hexes = distinct ? [bytes.toString('hex'), bytes.toString('hex').toUpperCase()] : [];
  return [...base64, ...urlSafe, ...escaped, ...hexes];
}

function formsOf(secret: string): string[] {
  // Most servers read the bytes of a header as Latin-1.
  const readings = new Set(partsOf(secret).flatMap((part) => [part, asBytes(part)]));
  const writers = [jsonForms, urlForms, htmlForms, binaryForms];
  const forms = [...readings]
    .filter((text) => text.trim())
    .flatMap((text) => [text, ...writers.flatMap((write) => write(text))]);
  return [...new Set(forms)];
}

type Hidden = readonly { value: string; placeholder: string }[];

const pairsOf = (secrets: Hidden): [string, string][] =>
  secrets.flatMap(({ value, placeholder }) => formsOf(value).map((form): [string, string] => [form, placeholder]));

/** Turns every form of each secret into its placeholder, in decoded text. */
export const textScrubber = (secrets: Hidden): Replacer => new Replacer(pairsOf(secrets));

/** The same for bytes. A pair in `exact` takes precedence over a secret's forms. */
export const byteScrubber = (secrets: Hidden, exact: Iterable<[string, string]> = []): Replacer =>
  new Replacer([...pairsOf(secrets).map(([form, placeholder]) => [asBytes(form), placeholder] as const), ...exact]);
