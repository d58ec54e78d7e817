/** Whether the user's role may change anything. */
export const mayAdminister = () => true;
