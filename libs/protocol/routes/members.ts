import { defineRoutes } from './route.ts';

export const memberRoutes = defineRoutes({});
