// Programs change their frames between versions, so these read what is there and take the rest as missing.
import { isObject } from '#protocol';

export type Json = Record<string, unknown>;

export const object = (value: unknown): Json => (isObject(value) ? value : {});

export const objects = (value: unknown): Json[] => (Array.isArray(value) ? value.map(object) : []);

export const string = (value: unknown): string => (typeof value === 'string' ? value : '');
