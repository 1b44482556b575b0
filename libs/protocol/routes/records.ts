import { defineRoutes } from './route.ts';

export const recordRoutes = defineRoutes({});
