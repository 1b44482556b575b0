/** Something that the user can put right. Its message says how, and is shown without a stack. */
export class UsageError extends Error {}
