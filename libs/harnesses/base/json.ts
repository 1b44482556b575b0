// Programs change their frames between versions, so these readers treat a value of the wrong type as missing.
import { isObject } from '#protocol';

export type JsonObject = Record<string, unknown>;

export const object = (value: unknown): JsonObject => (isObject(value) ? value : {});

export const objects = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.map(object) : []);

export const string = (value: unknown): string => (typeof value === 'string' ? value : '');
