// Programs change their frames between versions, so these read what is there and take the rest as missing.
export type Json = Record<string, unknown>;

export const object = (value: unknown): Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Json) : {};

export const objects = (value: unknown): Json[] => (Array.isArray(value) ? value.map(object) : []);

export const string = (value: unknown): string => (typeof value === 'string' ? value : '');
