// What the kinds of attribute have in common.

/** Whether exactly one of an attribute's named values is true. */
export const isChoice = (kind) => kind === "choice" || kind === "grades";
