/** An error that the user can fix. Its message says how, and is shown without a stack. */
export class UsageError extends Error {}
