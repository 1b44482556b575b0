import { defineRoutes } from './route.ts';

export const webhookRoutes = defineRoutes({});
