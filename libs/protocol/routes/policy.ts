import { defineRoutes } from './route.ts';

export const policyRoutes = defineRoutes({});
